/* Mono's own symbol file, version 50. Each method's lines are a program like DWARF's. */
#include "symbol_formats.h"

#include <allocbpf/text.h>

#define VERSION 50
#define SOURCE_BYTES 8
#define METHOD_BYTES 12
#define GUID_BYTES 16
#define MD5_BYTES 16

/* In the file's header. */
enum {
    AT_VERSION = 8,
    AT_MODULE_ID = 16,
    AT_SOURCES = 60,
    AT_METHOD_COUNT = 68,
    AT_METHODS = 72,
    AT_LINE_BASE = 96,
    AT_LINE_RANGE = 100,
    AT_FIRST_SPECIAL = 104,
};

enum {
    STEP_EXTENDED = 0,
    STEP_COPY = 1,
    STEP_ADVANCE_OFFSET = 2,
    STEP_ADVANCE_LINE = 3,
    STEP_SET_FILE = 4,
    STEP_SKIP = 8,
    EXTENDED_END = 1,
    EXTENDED_TOGGLE_HIDDEN = 0x40,
};

static uint32_t number_at(struct cursor file, uint64_t offset)
{
    return (uint32_t)cursor_uint_at(file, offset, 4);
}

static struct cursor file_of(void *symbols)
{
    return cursor_over(g_bytes_get_data(symbols, NULL), g_bytes_get_size(symbols));
}

static void *open_mdb(const struct memory *memory, uint64_t size, char **id)
{
    g_autofree void *bytes = g_malloc(size);
    struct cursor file = memory_prefix(memory, 0, bytes, size);
    struct cursor guid = cursor_at(file, AT_MODULE_ID);

    if (number_at(file, AT_VERSION) != VERSION || !number_at(file, AT_LINE_RANGE))
        return NULL;
    *id = text_take_guid(&guid);
    return g_bytes_new_take(g_steal_pointer(&bytes), file.size);
}

/* Methods are sorted by their tokens. Returns 0 for one that has no lines. */
static uint32_t program_of(struct cursor file, uint32_t token)
{
    uint64_t methods = number_at(file, AT_METHODS), low = 0,
             high = number_at(file, AT_METHOD_COUNT);

    while (low < high) {
        uint64_t middle = (low + high) / 2, method = methods + middle * METHOD_BYTES;

        if (number_at(file, method) == token)
            return number_at(file, method + 8);
        if (number_at(file, method) < token)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static void search_mdb(void *symbols, uint32_t token, struct line_search *search)
{
    struct cursor file = file_of(symbols), program = cursor_at(file, program_of(file, token));
    uint32_t range = number_at(file, AT_LINE_RANGE), special = number_at(file, AT_FIRST_SPECIAL);
    uint32_t offset = 0, line = 1, document = 1;
    bool is_hidden = false;

    while (range && program.at && cursor_left(&program)) {
        uint32_t op = (uint32_t)cursor_uint(&program, 1);

        if (op == STEP_EXTENDED) {
            struct cursor extended = cursor_part(&program, cursor_uint(&program, 1));

            if (cursor_uint_at(extended, 0, 1) == EXTENDED_END)
                return;
            is_hidden ^= cursor_uint_at(extended, 0, 1) == EXTENDED_TOGGLE_HIDDEN;
            continue;
        }
        if (op >= special) {
            offset += (op - special) / range;
            line += number_at(file, AT_LINE_BASE) + (op - special) % range;
        } else if (op == STEP_ADVANCE_OFFSET) {
            offset += (uint32_t)cursor_uleb(&program);
        } else if (op == STEP_ADVANCE_LINE) {
            line += (uint32_t)cursor_uleb(&program); /* a step back has all 32 bits */
        } else if (op == STEP_SET_FILE) {
            document = (uint32_t)cursor_uleb(&program);
        } else if (op == STEP_SKIP) {
            offset += (UINT8_MAX - special) / range;
        }
        if ((op == STEP_COPY || op >= special) && !is_hidden)
            line_search_add(search, offset, line, document);
    }
}

static struct cursor describe_source(void *symbols, uint32_t number, GString *path)
{
    struct cursor file = file_of(symbols);
    uint64_t entry = number_at(file, AT_SOURCES) + ((uint64_t)number - 1) * SOURCE_BYTES;
    struct cursor source = cursor_at(file, number_at(file, entry + 4));
    struct cursor name = cursor_part(&source, cursor_uleb(&source));

    g_string_append_len(path, (const char *)name.bytes,
                        (gssize)MIN(cursor_left(&name), MAX_PATH_BYTES));
    cursor_take(&source, GUID_BYTES);
    return cursor_part(&source, MD5_BYTES);
}

const struct symbol_format mdb_format = {
    "\x14\xa6\x7f\xfd\x23\x26\xe8\x45", false, open_mdb, search_mdb, describe_source,
    (GDestroyNotify)g_bytes_unref};
