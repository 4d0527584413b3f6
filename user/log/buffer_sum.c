#include "buffer_sum.h"

#include <zlib.h>

#define CRC_POLYNOMIAL 0xedb88320U

static uint32_t sum_of(const uint8_t *bytes, size_t size, size_t place)
{
    static const uint8_t zeros[SUM_BYTES];
    uLong sum = crc32_z(crc32_z(0, bytes, place), zeros, SUM_BYTES);

    return (uint32_t)crc32_z(sum, bytes + place + SUM_BYTES, size - place - SUM_BYTES);
}

void sum_put(uint8_t *bytes, size_t size, size_t place)
{
    g_snprintf((char *)bytes + place, SUM_BYTES, "%08x", sum_of(bytes, size, place));
}

/* A CRC is linear. Run backwards, its error shrinks to one byte where a single byte caused it. */
static size_t locate(uint32_t error, size_t size)
{
    while (size--) {
        for (int bit = 0; bit < 8; bit++)
            error = error >> 31 ? (error ^ CRC_POLYNOMIAL) << 1 | 1 : error << 1;
        if (error <= UINT8_MAX)
            return size;
    }
    return SIZE_MAX;
}

bool sum_holds(const uint8_t *bytes, size_t size, size_t place, size_t *damage)
{
    uint32_t sum = sum_of(bytes, size, place), stored = 0;
    char text[SUM_BYTES];
    size_t differences = 0, last = 0;

    g_snprintf(text, sizeof(text), "%08x", sum);
    for (size_t i = 0; i < SUM_BYTES; i++) {
        if (i < SUM_DIGITS)
            stored = stored << 4 | ((uint32_t)g_ascii_xdigit_value((char)bytes[place + i]) & 0xf);
        if (bytes[place + i] == (uint8_t)text[i])
            continue;
        differences++;
        last = place + i;
    }
    if (differences && damage)
        *damage = differences == 1 ? last : locate(sum ^ stored, size);
    return !differences;
}
