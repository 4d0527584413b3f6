#include "segment_store.h"

#include "files.h"
#include "human.h"
#include "log_reader.h"

#include <allocbpf/units.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP_PATTERN "-[0-9]{8}T[0-9]{6}Z-[0-9]{6,10}"
#define TIME_LENGTH strlen("-YYYYMMDDTHHMMSSZ-")
#define NOTE_EXTENSION ".kept.txt"
#define KEPT_BEFORE 2
#define MAX_KEPT_SEGMENTS 200
#define MAX_NOTE_BYTES 4096
#define SEGMENTS_FOR_ROOM 2
#define ABSENT (-1)

struct stored {
    char *stamp;
    bool is_kept, is_open, is_ours;
    GString *note;   /* of this run's, if it is kept */
    int64_t bytes[]; /* of the file with each name */
};

struct segment_store {
    const GArray *names;
    struct retention retention;
    char *note_path;
    GMutex lock;
    GPtrArray *segments; /* struct stored, the oldest first */
    GString *next_note;  /* for the segment after this one */
    uint64_t usual_bytes;
};

char *segment_stamp_now(unsigned number)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%SZ");

    return g_strdup_printf("-%s-%06u", time, number);
}

char *segment_path(struct segment_name name, const char *stamp)
{
    size_t stem = strlen(name.path) - name.extension_length;

    return g_strdup_printf("%.*s%s%s", (int)stem, name.path, stamp, name.path + stem);
}

bool segment_paths_are_alike(const char *a, const char *b)
{
    g_autoptr(GRegex) stamp = g_regex_new(STAMP_PATTERN "(?=[^/]*$)", G_REGEX_RAW, 0, NULL);
    g_autofree char *first = g_regex_replace_literal(stamp, a, -1, 0, "", 0, NULL);
    g_autofree char *second = g_regex_replace_literal(stamp, b, -1, 0, "", 0, NULL);

    return strcmp(first, a) != 0 && strcmp(second, b) != 0 && !strcmp(first, second);
}

static char *path_of(const struct segment_store *store, const struct stored *segment, guint name)
{
    return segment_path(g_array_index(store->names, struct segment_name, name), segment->stamp);
}

static char *note_path_of(const struct segment_store *store, const struct stored *segment)
{
    return segment_path((struct segment_name){store->note_path, strlen(NOTE_EXTENSION)},
                        segment->stamp);
}

/* Takes over `path`. */
static int64_t size_of(char *path)
{
    struct stat status;
    bool is_plain = !lstat(path, &status) && S_ISREG(status.st_mode);

    g_free(path);
    return is_plain ? status.st_size : ABSENT;
}

static void measure(const struct segment_store *store, struct stored *segment)
{
    for (guint name = 0; name < store->names->len; name++)
        segment->bytes[name] = size_of(path_of(store, segment, name));
}

static struct stored *stored_new(const struct segment_store *store, const char *stamp)
{
    struct stored *segment = g_malloc0(sizeof(*segment) + store->names->len * sizeof(int64_t));

    segment->stamp = g_strdup(stamp);
    measure(store, segment);
    return segment;
}

static void stored_free(void *pointer)
{
    struct stored *segment = pointer;

    if (segment->note)
        g_string_free(segment->note, true);
    g_free(segment->stamp);
    g_free(segment);
}

static uint64_t bytes_of(const struct segment_store *store, const struct stored *segment)
{
    uint64_t bytes = 0;

    for (guint name = 0; name < store->names->len; name++)
        bytes += (uint64_t)MAX(segment->bytes[name], 0);
    return bytes;
}

static int compare_stamps(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

static void list_stamps(struct segment_name name, GTree *stamps)
{
    g_autofree char *folder = g_path_get_dirname(name.path), *base = g_path_get_basename(name.path);
    size_t stem_length = strlen(base) - name.extension_length;
    g_autofree char *stem = g_regex_escape_string(base, (int)stem_length);
    g_autofree char *extension = g_regex_escape_string(base + stem_length, -1);
    g_autofree char *pattern = g_strdup_printf("^%s(" STAMP_PATTERN ")%s\\z", stem, extension);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) directory = regex ? g_dir_open(folder, 0, NULL) : NULL;

    for (const char *file; directory && (file = g_dir_read_name(directory));) {
        g_autoptr(GMatchInfo) match = NULL;

        if (g_regex_match(regex, file, 0, &match))
            g_tree_replace(stamps, g_match_info_fetch(match, 1), NULL);
    }
}

/* One that another recording is still writing is locked. */
static bool has_finished_log(const struct segment_store *store, const struct stored *segment)
{
    g_autofree char *path = path_of(store, segment, 0);
    int fd =
        segment->bytes[0] > 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    g_autoptr(LogReader) reader = fd < 0 ? NULL : log_reader_open(fdopen(fd, "r"), path, NULL);

    return reader && log_reader_is_ours(reader) && !flock(fd, LOCK_SH | LOCK_NB);
}

static uint64_t number_of(const struct stored *segment)
{
    return g_ascii_strtoull(segment->stamp + TIME_LENGTH, NULL, 10);
}

/* A segment is ours by its log. Its reports outlast that by one segment. */
static void find_earlier_runs(struct segment_store *store)
{
    g_autoptr(GTree) stamps = g_tree_new_full(compare_stamps, NULL, g_free, NULL);
    GPtrArray *all = store->segments;

    for (guint name = 0; name < store->names->len; name++)
        list_stamps(g_array_index(store->names, struct segment_name, name), stamps);
    for (GTreeNode *node = g_tree_node_first(stamps); node; node = g_tree_node_next(node)) {
        struct stored *segment = stored_new(store, g_tree_node_key(node));
        struct stored *before = all->len ? all->pdata[all->len - 1] : NULL;

        segment->is_ours = has_finished_log(store, segment);
        segment->is_kept = size_of(note_path_of(store, segment)) != ABSENT;
        if (before && before->bytes[0] == ABSENT && number_of(before) + 1 == number_of(segment))
            before->is_ours = segment->is_ours;
        g_ptr_array_add(all, segment);
    }
    for (guint i = all->len; i--;) {
        if (!((struct stored *)all->pdata[i])->is_ours)
            g_ptr_array_remove_index(all, i);
    }
}

static bool has_limit(const struct segment_store *store)
{
    return store->retention.keep || store->retention.keep_bytes;
}

struct segment_store *segment_store_open(const GArray *names, struct retention retention)
{
    struct segment_name log = g_array_index(names, struct segment_name, 0);
    struct segment_store *store = g_new0(struct segment_store, 1);

    *store = (struct segment_store){names, retention,
                                    g_strdup_printf("%.*s" NOTE_EXTENSION,
                                                    (int)(strlen(log.path) - log.extension_length),
                                                    log.path),
                                    .segments = g_ptr_array_new_with_free_func(stored_free)};
    g_mutex_init(&store->lock);
    if (has_limit(store))
        find_earlier_runs(store);
    return store;
}

void segment_store_free(struct segment_store *store)
{
    if (!store)
        return;
    if (store->next_note)
        g_string_free(store->next_note, true);
    g_ptr_array_unref(store->segments);
    g_mutex_clear(&store->lock);
    g_free(store->note_path);
    g_free(store);
}

static void delete_file(const struct segment_store *store, struct stored *segment, guint name)
{
    g_autofree char *path = path_of(store, segment, name);

    if (segment->bytes[name] != ABSENT)
        file_delete(path);
    segment->bytes[name] = ABSENT;
}

/* The oldest that is kept, or else that is not. The newest of all stays. Returns its bytes, or
 * ABSENT if there is none. */
static int64_t delete_oldest(struct segment_store *store, bool is_kept)
{
    for (guint i = 0; i + 1 < store->segments->len; i++) {
        struct stored *segment = store->segments->pdata[i];

        if (segment->is_kept != is_kept || segment->is_open)
            continue;

        int64_t bytes = (int64_t)bytes_of(store, segment);
        g_autofree char *note = note_path_of(store, segment);

        if (is_kept)
            file_delete(note);
        for (guint name = store->names->len; name--;)
            delete_file(store, segment, name);
        g_ptr_array_remove_index(store->segments, i);
        return bytes;
    }
    return ABSENT;
}

static void keep_newest(struct segment_store *store, guint name)
{
    int left = store->retention.keep;

    for (guint i = store->segments->len; i--;) {
        struct stored *segment = store->segments->pdata[i];

        if (segment->bytes[name] != ABSENT && left-- <= 0 && !segment->is_kept)
            delete_file(store, segment, name);
    }
}

/* What is kept may take half, or there would be nothing left to keep the next time. A segment that
 * is being written is taken to be as large as the last. */
static void keep_to_quota(struct segment_store *store)
{
    uint64_t quota = store->retention.keep_bytes, bytes[2] = {0};

    for (guint i = 0; i < store->segments->len; i++) {
        const struct stored *segment = store->segments->pdata[i];

        bytes[segment->is_kept] +=
            MAX(bytes_of(store, segment), segment->is_open ? store->usual_bytes : 0);
    }
    while (bytes[false] + bytes[true] > quota) {
        bool is_kept = bytes[true] > quota / 2;
        int64_t freed = delete_oldest(store, is_kept);

        if (freed == ABSENT && (freed = delete_oldest(store, is_kept = !is_kept)) == ABSENT)
            return;
        bytes[is_kept] -= (uint64_t)freed;
    }
}

static bool has_files(const struct segment_store *store, const struct stored *segment)
{
    for (guint name = 0; name < store->names->len; name++) {
        if (segment->bytes[name] != ABSENT)
            return true;
    }
    return false;
}

static void prune(struct segment_store *store)
{
    GPtrArray *all = store->segments;
    guint kept = 0;

    for (guint name = 0; store->retention.keep && name < store->names->len; name++)
        keep_newest(store, name);
    for (guint i = all->len; i--;) {
        struct stored *segment = all->pdata[i];
        bool is_of_no_use = !has_limit(store) && i + KEPT_BEFORE + 1 < all->len;

        if (segment->is_kept) /* it is for someone to take away */
            measure(store, segment);
        if (!segment->is_open && (is_of_no_use || !has_files(store, segment)))
            g_ptr_array_remove_index(all, i);
        else
            kept += segment->is_kept;
    }
    for (; kept > MAX_KEPT_SEGMENTS; kept--)
        delete_oldest(store, true);
    if (store->retention.keep_bytes)
        keep_to_quota(store);
}

static void add_to_note(GString **note, const char *lines)
{
    *note = *note ? *note : g_string_new(NULL);
    if ((*note)->len < MAX_NOTE_BYTES)
        g_string_append(*note, lines);
}

/* On a full disk there is no note, but this run still keeps the segment. */
static void keep(const struct segment_store *store, struct stored *segment, const char *lines)
{
    g_autofree char *path = note_path_of(store, segment);

    if (segment->note && segment->note->len >= MAX_NOTE_BYTES)
        return;
    segment->is_kept = true;
    add_to_note(&segment->note, lines);
    file_replace(path, segment->note->str);
}

void segment_store_begin(struct segment_store *store, const char *stamp)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);
    g_autoptr(GString) note = g_steal_pointer(&store->next_note);
    struct stored *segment = stored_new(store, stamp);

    segment->is_open = segment->is_ours = true;
    g_ptr_array_add(store->segments, segment);
    if (note)
        keep(store, segment, note->str);
    prune(store);
}

void segment_store_finish(struct segment_store *store, const char *stamp)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);

    for (guint i = store->segments->len; i--;) {
        struct stored *segment = store->segments->pdata[i];

        if (!segment->is_open || strcmp(segment->stamp, stamp) != 0)
            continue;
        segment->is_open = false;
        measure(store, segment);
        store->usual_bytes = bytes_of(store, segment);
        if (!segment->bytes[0]) /* the disk was full, and no later run would know it for ours */
            delete_file(store, segment, 0);
    }
    prune(store);
}

void segment_store_keep(struct segment_store *store, const char *cause)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);
    g_autofree char *line =
        g_strdup_printf("%s %s\n", human_date(clock_ns(CLOCK_REALTIME)).text, cause);
    const GPtrArray *all = store->segments;

    for (guint back = 0; back < MIN(all->len, KEPT_BEFORE + 1); back++) {
        struct stored *segment = all->pdata[all->len - 1 - back];

        keep(store, segment, line);
        if (number_of(segment) == 1) /* what comes before is an earlier run's */
            break;
    }
    add_to_note(&store->next_note, line);
}

void segment_store_make_room(struct segment_store *store)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&store->lock);

    for (int i = 0; has_limit(store) && i < SEGMENTS_FOR_ROOM; i++)
        delete_oldest(store, false);
}
