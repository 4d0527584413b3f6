#include "loaded_batch.h"

#include <zlib.h>

#define FULL_BATCH_BYTES (48U << 10)
#define MAX_NAME_BYTES (64U << 10)
#define MAX_BATCH_BYTES (128U << 10)
#define TYPE_MARK 'T'
#define METHOD_MARK 'M'

bool loaded_batch_add(GString *batch, const struct event_loaded *loaded)
{
    g_string_append_c(batch, loaded->is_type ? TYPE_MARK : METHOD_MARK);
    g_string_append_len(batch, loaded->name, (gssize)strnlen(loaded->name, MAX_NAME_BYTES));
    g_string_append_c(batch, '\0');
    return batch->len >= FULL_BATCH_BYTES;
}

void loaded_batch_take(GString *batch, GString *text)
{
    uLong size = compressBound(batch->len);
    g_autofree uint8_t *packed = g_malloc(size);

    if (compress2(packed, &size, (const uint8_t *)batch->str, batch->len, Z_BEST_SPEED) != Z_OK)
        size = 0; /* which a reader takes for damage */

    g_autofree char *encoded = g_base64_encode(packed, size);

    g_string_append(g_string_assign(text, LOADED_BATCH_PREFIX), encoded);
    g_string_truncate(batch, 0);
}

bool loaded_batch_read(const char *text, struct event event, struct event_sink sink)
{
    const char *start = text + strlen(LOADED_BATCH_PREFIX);
    g_autofree char *value = g_strndup(start, strcspn(start, " "));
    gsize packed_size = 0;
    g_autofree uint8_t *packed = g_base64_decode(value, &packed_size);
    g_autofree char *names = g_malloc(MAX_BATCH_BYTES);
    uLong size = MAX_BATCH_BYTES;

    if (uncompress((uint8_t *)names, &size, packed, packed_size) != Z_OK || !size ||
        names[size - 1])
        return false;
    event.kind = EVENT_LOADED;
    for (const char *entry = names; entry < names + size; entry += strlen(entry) + 1) {
        if (*entry != TYPE_MARK && *entry != METHOD_MARK)
            continue;
        event.loaded = (struct event_loaded){*entry == TYPE_MARK, entry + 1};
        event_emit(sink, &event);
    }
    return true;
}
