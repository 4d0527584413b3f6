#include "gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK_BYTES (64U << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct gzip {
    z_stream zlib;
    GByteArray *packed;
};

struct gzip *gzip_new(void)
{
    struct gzip *gzip = g_new0(struct gzip, 1);

    gzip->packed = g_byte_array_new();
    if (deflateInit2(&gzip->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory"); /* as any allocation of GLib's would */
    return gzip;
}

void gzip_free(struct gzip *gzip)
{
    if (!gzip)
        return;
    deflateEnd(&gzip->zlib);
    g_byte_array_unref(gzip->packed);
    g_free(gzip);
}

const GByteArray *gzip_add(struct gzip *gzip, const void *bytes, size_t size, enum gzip_flush flush)
{
    static const int flushes[] = {
        [GZIP_MORE] = Z_NO_FLUSH, [GZIP_FLUSH] = Z_SYNC_FLUSH, [GZIP_LAST] = Z_FINISH};
    z_stream *zlib = &gzip->zlib;
    guint length = 0;

    zlib->next_in = bytes;
    zlib->avail_in = (uInt)size;
    do {
        zlib->next_out = g_byte_array_set_size(gzip->packed, length + CHUNK_BYTES)->data + length;
        zlib->avail_out = CHUNK_BYTES;
        deflate(zlib, flushes[flush]);
        length += CHUNK_BYTES - zlib->avail_out;
    } while (!zlib->avail_out);
    return g_byte_array_set_size(gzip->packed, length);
}
