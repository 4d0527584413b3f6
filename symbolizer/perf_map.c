#include "perf_map.h"

#include <allocbpf/text.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAIL_BYTES 64

struct entry {
    uint64_t start, end;
    char name[];
};

struct perf_map {
    int fd;
    off_t offset;     /* of the first byte that is not dealt with */
    bool is_skipping; /* inside a line that is too long */
    GTree *entries;   /* struct entry, none overlapping another */
    bool has_dropped;
    uint64_t bad_lines;
    off_t first_bad_offset;
    char tail[TAIL_BYTES]; /* what lies before `offset` */
};

/* Entries that overlap are equal. */
static int compare_entries(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct entry *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

struct perf_map *perf_map_new(int fd)
{
    struct perf_map *map = g_new0(struct perf_map, 1);

    map->fd = fd;
    map->entries = g_tree_new_full(compare_entries, NULL, g_free, NULL);
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    g_tree_unref(map->entries);
    close(map->fd);
    g_free(map);
}

/* A hexadecimal number, with or without 0x, and the blanks after it. */
static bool take_number(char **text, uint64_t *number)
{
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 16);

    size_t blanks = strspn(*text, " \t");

    *text += blanks;
    return blanks > 0;
}

/* Returns false if it makes no sense. */
static bool add_line(struct perf_map *map, char *line)
{
    uint64_t start = 0, size = 0;

    if (!*text_trim(line))
        return true;
    if (!take_number(&line, &start) || !take_number(&line, &size) || start + size < start)
        return false;
    if (!size)
        return true;

    size_t name_bytes = strlen(line) + 1;
    struct entry *entry = g_malloc(sizeof(*entry) + name_bytes);

    entry->start = start;
    entry->end = start + size;
    memcpy(entry->name, line, name_bytes);
    /* Code that is partly overwritten is dead as a whole. */
    while (g_tree_remove(map->entries, entry))
        map->has_dropped = true;
    g_tree_insert(map->entries, entry, entry);
    return true;
}

static void count_bad_line(struct perf_map *map, off_t offset)
{
    if (!map->bad_lines++)
        map->first_bad_offset = offset;
}

/* Returns how many of the bytes were whole lines. */
static size_t add_lines(struct perf_map *map, char *bytes, size_t size)
{
    size_t used = 0;

    for (char *end; (end = memchr(bytes + used, '\n', size - used));) {
        char *line = bytes + used;

        *end = '\0';
        if (!map->is_skipping && (line + strlen(line) != end || !add_line(map, line)))
            count_bad_line(map, map->offset + (off_t)used);
        map->is_skipping = false;
        used = (size_t)(end - bytes) + 1;
    }
    return used;
}

static size_t tail_bytes(const struct perf_map *map)
{
    return (size_t)MIN(map->offset, TAIL_BYTES);
}

static void read_tail(struct perf_map *map)
{
    if (pread(map->fd, map->tail, tail_bytes(map), map->offset - (off_t)tail_bytes(map)) < 0)
        memset(map->tail, 0, sizeof(map->tail));
}

/* Returns whether there is anything to read. */
static bool look_for_change(struct perf_map *map)
{
    char bytes[TAIL_BYTES + 1];
    size_t known = tail_bytes(map);
    ssize_t size = pread(map->fd, bytes, known + 1, map->offset - (off_t)known);

    if (size >= (ssize_t)known && !memcmp(bytes, map->tail, known))
        return size > (ssize_t)known;
    g_tree_remove_all(map->entries);
    *map = (struct perf_map){map->fd, .entries = map->entries, .has_dropped = true};
    return true;
}

bool perf_map_refresh(struct perf_map *map)
{
    map->has_dropped = false;
    if (!look_for_change(map))
        return false;

    g_autofree char *bytes = g_malloc(MAX_PERF_MAP_LINE_BYTES);

    while (map->offset < MAX_PERF_MAP_BYTES) {
        ssize_t size = pread(map->fd, bytes, MAX_PERF_MAP_LINE_BYTES, map->offset);
        size_t used = size > 0 ? add_lines(map, bytes, (size_t)size) : 0;

        if (!used && size == MAX_PERF_MAP_LINE_BYTES) {
            if (!map->is_skipping)
                count_bad_line(map, map->offset);
            map->is_skipping = true;
            used = (size_t)size;
        }
        if (!used)
            break;
        map->offset += (off_t)used;
    }
    read_tail(map);
    return map->has_dropped;
}

void perf_map_skip(struct perf_map *map)
{
    map->offset = MAX(lseek(map->fd, 0, SEEK_END), 0);
    read_tail(map);
    /* The rest of a line that was cut off is no line. */
    map->is_skipping = map->offset && map->tail[tail_bytes(map) - 1] != '\n';
}

bool perf_map_is_of(const struct perf_map *map, int fd)
{
    struct stat own, other;

    return !fstat(map->fd, &own) && !fstat(fd, &other) && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

char *perf_map_flaws(const struct perf_map *map, const char *path)
{
    if (map->offset >= MAX_PERF_MAP_BYTES)
        return g_strdup_printf(
            "only the first %u MiB of %s were read, so some code may have no name.",
            MAX_PERF_MAP_BYTES >> 20, path);
    if (!map->bad_lines)
        return NULL;
    return g_strdup_printf("%s has %" PRIu64 " bad line%s, the first at byte %" PRIu64
                           ", so some code may have no name. A line must be \"START SIZE NAME\", "
                           "with both numbers in hexadecimal.",
                           path, map->bad_lines, map->bad_lines == 1 ? "" : "s",
                           (uint64_t)map->first_bad_offset);
}

const char *perf_map_name_at(const struct perf_map *map, uint64_t address)
{
    const struct entry key = {address, address + 1};
    const struct entry *entry = key.end ? g_tree_lookup(map->entries, &key) : NULL;

    return entry ? entry->name : NULL;
}
