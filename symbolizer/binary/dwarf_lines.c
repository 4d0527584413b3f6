#include "dwarf_lines.h"

#include "debug_file.h"
#include "dwarf_units.h"
#include "symbol_table.h"

#include <allocbpf/units.h>

#define MAX_CACHED_BYTES (4U << 20)
#define UNIT_OVERHEAD_BYTES 512
#define MAX_READING_NS (NS_PER_S / 4) /* at once: the caller may have holds to release */
#define FREE_NS NS_PER_S              /* for each file, before its share of time applies */
#define MAX_SHARE_OF_TIME 400

struct image_lines {
    struct dwarf_file file, shared;
    GArray *index;     /* struct unit_range; NULL if there are no lines */
    GHashTable *units; /* offset -> struct cached_unit */
    GStringChunk *texts;
    uint64_t opened_ns, spent_ns;
};

struct cached_unit {
    struct dwarf_unit unit;
    struct image_lines *owner;
    uint64_t offset;
    GList link;
};

/* The units of all images, the last used first. */
static GQueue recent_units;
static size_t cached_bytes;

static void free_unit(void *data)
{
    struct cached_unit *cached = data;

    g_queue_unlink(&recent_units, &cached->link);
    cached_bytes -= dwarf_unit_bytes(&cached->unit) + UNIT_OVERHEAD_BYTES;
    dwarf_unit_clear(&cached->unit);
    g_free(cached);
}

static void free_lines(void *data)
{
    struct image_lines *lines = data;

    g_clear_pointer(&lines->index, g_array_unref);
    g_clear_pointer(&lines->units, g_hash_table_unref);
    g_clear_pointer(&lines->texts, g_string_chunk_free);
    dwarf_file_clear(&lines->file);
    dwarf_file_clear(&lines->shared);
    g_free(lines);
}

static struct dwarf_reading new_reading(const struct image_lines *lines)
{
    return (struct dwarf_reading){&lines->file, &lines->shared,
                                  clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_READING_NS};
}

static struct image_lines *lines_of(struct elf_image *image)
{
    struct image_lines *lines = g_datalist_get_data(elf_image_memos(image), "lines");

    if (lines)
        return lines;
    lines = g_new0(struct image_lines, 1);
    g_datalist_set_data_full(elf_image_memos(image), "lines", lines, free_lines);

    struct debug_files files = debug_files_of(image);

    if (!dwarf_file_init(&lines->file, files.dwarf))
        return lines;
    dwarf_file_init(&lines->shared, files.shared);
    lines->units = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_unit);
    lines->texts = g_string_chunk_new(4096);
    lines->opened_ns = now_ns();
    if (dwarf_file_begin(&lines->file, &lines->shared)) {
        struct dwarf_reading reading = new_reading(lines);

        lines->index = dwarf_units_index(&reading);
    }
    dwarf_file_end(&lines->file, &lines->shared);
    return lines;
}

static struct cached_unit *read_unit(struct image_lines *lines, uint64_t offset)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct cached_unit *cached = NULL;

    if (dwarf_file_begin(&lines->file, &lines->shared)) {
        struct dwarf_reading reading = new_reading(lines);

        cached = g_new(struct cached_unit, 1);
        *cached = (struct cached_unit){.owner = lines, .offset = offset, .link.data = cached};
        dwarf_unit_init(&cached->unit, &reading, offset);
        /* A callee's line must not pass for its caller's. */
        if (reading.is_late)
            g_array_set_size(cached->unit.lines.rows, 0);
        cached_bytes += dwarf_unit_bytes(&cached->unit) + UNIT_OVERHEAD_BYTES;
        g_hash_table_insert(lines->units, &cached->offset, cached);
    }
    dwarf_file_end(&lines->file, &lines->shared);
    lines->spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return cached;
}

static const struct dwarf_unit *unit_at(struct image_lines *lines, uint64_t address)
{
    const struct unit_range *range = lines->index ? code_ranges_find(lines->index, address) : NULL;
    struct cached_unit *cached = range ? g_hash_table_lookup(lines->units, &range->unit) : NULL;

    if (cached)
        g_queue_unlink(&recent_units, &cached->link);
    else if (range && lines->spent_ns < FREE_NS + (now_ns() - lines->opened_ns) / MAX_SHARE_OF_TIME)
        cached = read_unit(lines, range->unit);
    if (!cached)
        return NULL;
    g_queue_push_head_link(&recent_units, &cached->link);
    while (cached_bytes > MAX_CACHED_BYTES && recent_units.length > 1) {
        const struct cached_unit *oldest = g_queue_peek_tail(&recent_units);

        g_hash_table_remove(oldest->owner->units, &oldest->offset);
    }
    return &cached->unit;
}

static const char *name_of(struct image_lines *lines, struct inlined_call call)
{
    const char *name = cursor_string(&call.name);
    g_autofree char *plain = symbol_demangled(*name ? name : "[inlined]");

    return g_string_chunk_insert_const(lines->texts, plain);
}

size_t dwarf_frames_at(struct elf_image *image, uint64_t address,
                       struct dwarf_frame frames[static MAX_NATIVE_INLINES])
{
    HOLD_ELF_LOCK;
    struct image_lines *lines = lines_of(image);
    const struct dwarf_unit *unit = unit_at(lines, address);
    const struct line_row *row = unit ? code_ranges_find(unit->lines.rows, address) : NULL;
    size_t count = 0;

    if (!row)
        return 0;

    struct source_line source =
        line_program_source(&unit->lines, row->file, row->line, lines->texts);

    for (uint32_t index = dwarf_unit_call_at(unit, address); index;) {
        struct inlined_call call = g_array_index(unit->calls, struct inlined_call, index);

        /* Of too many, the outermost are left out. */
        if (count < MAX_NATIVE_INLINES - 1)
            frames[count++] = (struct dwarf_frame){name_of(lines, call), source};
        source = line_program_source(&unit->lines, call.file, call.line, lines->texts);
        index = call.outer;
    }
    frames[count++] = (struct dwarf_frame){NULL, source};
    return count;
}

const char *elf_image_build_id(struct elf_image *image)
{
    HOLD_ELF_LOCK;
    GData **memos = elf_image_memos(image);

    if (!g_datalist_get_data(memos, "build id"))
        g_datalist_set_data_full(memos, "build id", elf_build_id(elf_image_elf(image)), g_free);
    return g_datalist_get_data(memos, "build id");
}
