#include "json_stream.h"

static int put_bytes(const char *bytes, size_t size, void *file)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs("\\u003c", file);
        else
            fputc_unlocked(bytes[i], file);
    }
    return 0;
}

void json_put(FILE *file, json_t *value)
{
    json_dump_callback(value, put_bytes, file,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}
