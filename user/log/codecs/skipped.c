/* Mono's records that no analysis uses. Records have no length, so each needs its layout. */
#include "codec.h"

#define LAST_VERSION_WITH_COVERAGE 15

static const char *const layouts[] = {
    [0x41] = "uus",
    [0x61] = "uus#*m",
    [0x51] = "uu",
    [0x71] = "uu#*m", /* handles */
    [0x81] = "",
    [0x91] = "",
    [0xa1] = "s",
    [0xb1] = "s", /* finalizers */
    [0x09] = "zzzuuu",
    [0x19] = "zzzzzuuu",
    [0x29] = "uuuuu",
    [0x39] = "zzuuu", /* coverage */
    [0x27] = "suuz",  /* a native binary */
    [0x1a] = "z",     /* the AOT id */
    [MLPD_SYNC_POINT] = "b",
};

static void skip(struct log_decoder *decoder)
{
    skip_fields(decoder, layouts[decoder->record]);
}

static void skip_coverage(struct log_decoder *decoder)
{
    decoder_require(decoder, decoder->header->version <= LAST_VERSION_WITH_COVERAGE);
    skip(decoder);
}

const struct codec skipped_codec = {
    .records = {{skip, 0x41, 0x30},
                {skip, 0x81, 0x30},
                {skip_coverage, 0x09, 0x30},
                {skip, 0x27},
                {skip, 0x1a},
                {skip, MLPD_SYNC_POINT}},
};
