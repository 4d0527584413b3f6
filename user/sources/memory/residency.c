#include "residency.h"

#include <allocbpf/units.h>
#include <fcntl.h>

#define WINDOW_PAGES 4096
#define MAX_FILE_BYTES (64 * MIB) /* a larger file is not code, and is counted by the kernel */
#define MAX_ANONYMOUS_BYTES (UINT64_C(64) << 30) /* of all */
#define MAX_GUARD_BYTES (64 * KIB)

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56) /* which the page of zeros is not */

struct mapping_line {
    struct code_range range;
    char permissions[4];
    const char *path;
};

struct survey {
    int pagemap_fd;
    uint64_t page_bytes, anonymous_left;
    const char *code_file;
    GArray *managed; /* struct code_range, sorted */
    guint next_managed;
    uint64_t bytes[MEMORY_PARTS];
    uint64_t file_bytes; /* among those of code and loaders */

    uint64_t first_page, page_count;
    uint64_t entries[WINDOW_PAGES];
};

/* Of the pages that are resident, and either of a file or exclusive. */
static uint64_t count_bytes(struct survey *survey, uint64_t start, uint64_t end, uint64_t wanted)
{
    uint64_t count = 0, end_page = end / survey->page_bytes;

    for (uint64_t page = start / survey->page_bytes; page < end_page; page++) {
        if (page - survey->first_page >= survey->page_count) {
            ssize_t size = pread(survey->pagemap_fd, survey->entries,
                                 sizeof(uint64_t) * CLAMP(end_page - page, 64, WINDOW_PAGES),
                                 (off_t)(sizeof(uint64_t) * page));

            if (size <= 0)
                break;
            survey->first_page = page;
            survey->page_count = (uint64_t)size / sizeof(uint64_t);
        }

        uint64_t entry = survey->entries[page - survey->first_page];

        count += entry & PAGE_IS_PRESENT &&
                 (entry & PAGE_IS_OF_FILE ? PAGE_IS_OF_FILE : entry & PAGE_IS_EXCLUSIVE) == wanted;
    }
    return count * survey->page_bytes;
}

/* The kernel joins neighbours, so one mapping may be partly the GC's. */
static void add_anonymous(struct survey *survey, struct code_range range, enum memory_part part)
{
    uint64_t at = range.start, end = range.start + range.size;

    while (at < end) {
        const struct code_range *managed =
            survey->next_managed < survey->managed->len
                ? &g_array_index(survey->managed, struct code_range, survey->next_managed)
                : &(struct code_range){UINT64_MAX, 0};
        uint64_t stop = CLAMP(managed->start, at, end);

        if (stop - at <= survey->anonymous_left) {
            survey->anonymous_left -= stop - at;
            survey->bytes[part] += count_bytes(survey, at, stop, PAGE_IS_EXCLUSIVE);
        }
        at = MAX(stop, managed->start + managed->size);
        survey->next_managed += at <= end;
    }
}

/* A C library puts a small mapping without permissions below each thread's stack. */
static bool is_stack(const struct mapping_line *line, const struct mapping_line *before)
{
    return g_str_has_prefix(line->path, "[stack") ||
           (before->permissions[0] == '-' && before->range.size <= MAX_GUARD_BYTES &&
            before->range.start + before->range.size == line->range.start);
}

static void add_mapping(struct survey *survey, const struct mapping_line *line,
                        const struct mapping_line *before)
{
    uint64_t start = line->range.start, end = start + line->range.size;
    bool is_code = line->permissions[2] == 'x';

    if (line->permissions[0] == '-')
        return;
    if (survey->code_file && g_str_has_prefix(line->path, survey->code_file)) {
        uint64_t bytes = count_bytes(survey, start, end, PAGE_IS_OF_FILE);

        survey->bytes[is_code ? MEMORY_CODE : MEMORY_LOADER] += bytes;
        survey->file_bytes += bytes;
    } else if (line->path[0] != '/') {
        add_anonymous(survey, line->range,
                      is_code                  ? MEMORY_CODE
                      : is_stack(line, before) ? MEMORY_STACKS
                                               : MEMORY_NATIVE);
    } else if (line->permissions[3] == 'p' && !is_code && line->range.size <= MAX_FILE_BYTES) {
        survey->bytes[MEMORY_FILES] += count_bytes(survey, start, end, PAGE_IS_EXCLUSIVE);
    }
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_mappings(struct survey *survey, char *text)
{
    struct mapping_line before = {.path = ""};

    while (text && *text) {
        char *rest = strsep(&text, "\n");
        uint64_t start = g_ascii_strtoull(rest, &rest, 16);
        uint64_t end = *rest ? g_ascii_strtoull(rest + 1, &rest, 16) : 0;
        struct mapping_line line = {{start, end - start}, .path = rest + strcspn(rest, "/[")};

        if (strlen(rest) <= sizeof(line.permissions))
            return;
        memcpy(line.permissions, rest + 1, sizeof(line.permissions));
        add_mapping(survey, &line, &before);
        before = line;
    }
}

static bool add_heap(struct survey *survey, const struct heap_reader *reader)
{
    static const enum memory_part parts[] = {
        [SPACE_GEN0] = MEMORY_GEN0,   [SPACE_GEN1] = MEMORY_GEN1, [SPACE_GEN2] = MEMORY_GEN2,
        [SPACE_LOH] = MEMORY_LOH,     [SPACE_POH] = MEMORY_POH,   [SPACE_FROZEN] = MEMORY_GEN2,
        [SPACE_UNUSED] = MEMORY_GEN2, /* it has no objects */
    };
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct heap_segment));

    if (reader->ops->is_moving(reader) || !reader->ops->list_segments(reader, segments))
        return false;
    survey->bytes[MEMORY_FRAGMENTED] = reader->ops->free_bytes(reader);
    for (guint i = 0; i < segments->len; i++) {
        const struct heap_segment *segment = &g_array_index(segments, struct heap_segment, i);

        survey->bytes[parts[segment->space]] += segment->range.size;
        survey->bytes[MEMORY_MANAGED] += segment->committed.size;
        g_array_append_val(survey->managed, segment->committed);
    }
    code_ranges_sort(survey->managed);
    survey->code_file = reader->code_file;
    return !reader->ops->is_moving(reader);
}

/* The managed heap has what the others leave, up to what the GC has committed. */
static void share_rest(struct survey *survey, const char *statm)
{
    uint64_t *bytes = survey->bytes, others = 0;
    g_auto(GStrv) counts = g_strsplit(statm, " ", 4);
    uint64_t rest = g_ascii_strtoull(counts[1], NULL, 10) * survey->page_bytes;
    uint64_t in_files = g_ascii_strtoull(counts[2], NULL, 10) * survey->page_bytes;

    bytes[MEMORY_FILES] += in_files - MIN(survey->file_bytes, in_files);
    for (int part = MEMORY_MANAGED + 1; part < RESIDENT_PARTS; part++)
        others += bytes[part];
    rest -= MIN(others, rest);
    bytes[MEMORY_MANAGED] = MIN(bytes[MEMORY_MANAGED], rest);
    bytes[MEMORY_NATIVE] += rest - bytes[MEMORY_MANAGED];
}

bool residency_read(const struct process *process, const struct heap_reader *reader,
                    struct event_memory *memory)
{
    g_autoptr(GArray) managed = g_array_new(false, false, sizeof(struct code_range));
    g_autofree struct survey *survey = g_new0(struct survey, 1);
    pid_t pid = process_pid(process);

    survey->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    survey->anonymous_left = MAX_ANONYMOUS_BYTES;
    survey->managed = managed;
    if (reader && !add_heap(survey, reader))
        return false;

    g_autofree char *maps = proc_read(pid, "maps", NULL), *statm = proc_read(pid, "statm", NULL);
    g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", pid);

    survey->pagemap_fd = open(pagemap, O_RDONLY | O_CLOEXEC);
    add_mappings(survey, maps);
    close_if_open(survey->pagemap_fd);
    if (survey->pagemap_fd < 0 || !statm || process_is_gone(process))
        return false;
    share_rest(survey, statm);
    for (int part = 0; part < MEMORY_PARTS; part++)
        memory->pages[part] = memory_pages_of(survey->bytes[part]);
    return true;
}
