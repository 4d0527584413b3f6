#include "mprof_file.h"

#include <allocbpf/units.h>

#define VERSION 1
#define FULL_BLOCK_BYTES (1U << 20)
#define FIRST_COUNT NS_PER_S /* the decoder takes 0 for no time */
#define NO_CLASS "native"

enum {
    INTRO = 1,
    END = 2,
    MAPPING = 3,
    DIRECTIVES = 10
};
enum {
    ALLOCATIONS_HAVE_CALLERS = 1,
    ALLOCATIONS_HAVE_STACKS = 2
};

struct mprof_file {
    FILE *file;
    uint64_t wall_ns, duration_ns;
    GHashTable *classes, *methods;      /* name -> id */
    GString *new_classes, *new_methods; /* for the next mapping */

    enum mprof_block block; /* or 0 */
    uint64_t number, time_ns;
    GString *body;
};

/* Unlike in LEB128, the top bit marks the last byte. */
static void put_number(GString *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(bytes, (char)(number & 0x7f));
    g_string_append_c(bytes, (char)(number | 0x80));
}

/* The decoder reads Latin-1. */
static void put_text(GString *bytes, const char *text)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);

        if (c <= 0xff)
            g_string_append_c(bytes, (char)c);
        else
            g_string_append_printf(bytes, "\\u%04x", c);
    }
    g_string_append_c(bytes, '\0');
}

static void put_clock(const struct mprof_file *file, GString *bytes, uint64_t time_ns)
{
    put_number(bytes, FIRST_COUNT + time_ns);
    put_number(bytes, (file->wall_ns + time_ns) / NS_PER_US);
}

/* Every block ends in a clock. The decoder works out the counter's rate from the latest. */
static void write_block(const struct mprof_file *file, uint16_t code, GString *body)
{
    put_clock(file, body, code == INTRO ? 0 : file->duration_ns);

    struct __attribute__((packed)) {
        uint16_t code;
        uint32_t size, counter_step;
    } header = {GUINT16_TO_LE(code), GUINT32_TO_LE((uint32_t)body->len)};

    fwrite(&header, sizeof(header), 1, file->file);
    fwrite(body->str, 1, body->len, file->file);
    g_string_truncate(body, 0);
}

struct mprof_file *mprof_open(FILE *out, unsigned flags, uint64_t wall_ns, uint64_t duration_ns)
{
    struct mprof_file file = {out,
                              wall_ns / NS_PER_US * NS_PER_US,
                              (duration_ns / NS_PER_MS + 1) * NS_PER_MS,
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_hash_table_new(g_str_hash, g_str_equal),
                              g_string_new(NULL),
                              g_string_new(NULL),
                              .body = g_string_new(NULL)};

    put_number(file.body, VERSION);
    put_text(file.body, "allocbpf " ALLOCBPF_VERSION);
    put_number(file.body, flags);
    write_block(&file, INTRO, file.body);
    put_clock(&file, file.body, 0);
    put_number(file.body, ALLOCATIONS_HAVE_CALLERS);
    put_number(file.body, ALLOCATIONS_HAVE_STACKS);
    put_number(file.body, 0);
    write_block(&file, DIRECTIVES, file.body);
    return g_memdup2(&file, sizeof(file));
}

uint32_t mprof_class(struct mprof_file *file, const char *name)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(file->classes, name));

    if (!id) {
        id = g_hash_table_size(file->classes) + 1;
        g_hash_table_insert(file->classes, g_strdup(name), GUINT_TO_POINTER(id));
        put_number(file->new_classes, id);
        put_text(file->new_classes, name);
    }
    return id;
}

/* The decoder prints CLASS.METHOD. */
uint32_t mprof_method(struct mprof_file *file, const char *name)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(file->methods, name));

    if (id)
        return id;

    const char *dot = strrchr(name, '.');

    dot = dot && dot > name && dot[-1] == '.' ? dot - 1 : dot; /* .ctor */

    g_autofree char *class = dot ? g_strndup(name, (size_t)(dot - name)) : g_strdup(NO_CLASS);

    id = g_hash_table_size(file->methods) + 1;
    g_hash_table_insert(file->methods, (char *)name, GUINT_TO_POINTER(id));
    put_number(file->new_methods, id);
    put_number(file->new_methods, mprof_class(file, class));
    put_text(file->new_methods, dot ? dot + 1 : name);
    return id;
}

static void write_mapping(struct mprof_file *file)
{
    GString *const lists[] = {file->new_classes, file->new_methods};
    g_autoptr(GString) body = g_string_new(NULL);

    put_clock(file, body, 0);
    put_number(body, 1); /* a thread */
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_string_append_len(body, lists[i]->str, (gssize)lists[i]->len);
        g_string_truncate(lists[i], 0);
        put_number(body, 0);
    }
    write_block(file, MAPPING, body);
}

static void end_block(struct mprof_file *file)
{
    if (file->new_classes->len || file->new_methods->len)
        write_mapping(file);
    if (file->block == MPROF_EVENTS)
        g_string_append_c(file->body, 0);
    else if (file->block)
        put_number(file->body, 0);
    if (file->block)
        write_block(file, file->block, file->body);
}

void mprof_begin(struct mprof_file *file, enum mprof_block block, uint64_t number, uint64_t time_ns)
{
    end_block(file);
    file->block = block;
    file->number = number;
    file->time_ns = time_ns;
    put_clock(file, file->body, block == MPROF_EVENTS ? 0 : time_ns);
    if (block == MPROF_HEAP)
        put_clock(file, file->body, time_ns);
    if (block != MPROF_SAMPLES)
        put_number(file->body, number);
    if (block == MPROF_HEAP)
        put_clock(file, file->body, time_ns);
    if (block == MPROF_EVENTS)
        put_number(file->body, FIRST_COUNT + time_ns);
}

void mprof_put(struct mprof_file *file, uint64_t number)
{
    if (file->block == MPROF_SAMPLES && file->body->len >= FULL_BLOCK_BYTES)
        mprof_begin(file, file->block, file->number, file->time_ns);
    put_number(file->body, number);
}

void mprof_put_event(struct mprof_file *file, unsigned code, unsigned data)
{
    if (file->body->len >= FULL_BLOCK_BYTES)
        mprof_begin(file, file->block, file->number, file->time_ns);
    g_string_append_c(file->body, (char)(data << 3 | code));
}

void mprof_put_time(struct mprof_file *file, uint64_t later_ns)
{
    put_number(file->body, later_ns);
    file->time_ns += later_ns;
}

void mprof_close(struct mprof_file *file)
{
    end_block(file);
    put_number(file->body, VERSION);
    write_block(file, END, file->body);
    g_hash_table_unref(file->classes);
    g_hash_table_unref(file->methods);
    g_string_free(file->new_classes, true);
    g_string_free(file->new_methods, true);
    g_string_free(file->body, true);
    g_free(file);
}
