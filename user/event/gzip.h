/* One gzip member, written a part at a time. */
#pragma once

#include <allocbpf/cleanup.h>

enum gzip_flush {
    GZIP_MORE,
    GZIP_FLUSH, /* a reader can get all so far */
    GZIP_LAST,
};

/* The caller owns the result. */
struct gzip *gzip_new(void);
void gzip_free(struct gzip *gzip);
DEFINE_AUTOPTR(Gzip, gzip)

/* Returns what is to be written now, which may be nothing. It is valid until the next call. */
const GByteArray *gzip_add(struct gzip *gzip, const void *bytes, size_t size,
                           enum gzip_flush flush);
