#include "source_files.h"

#include <allocbpf/text.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINES_AROUND 3
#define MAX_FILES 200
#define MAX_FILE_BYTES (4 << 20)
#define MAX_READ_BYTES (64 << 20) /* of all files, those that do not match too */
#define MAX_PATH_PARTS 32

struct source_files {
    const GPtrArray *folders;
    GHashTable *files; /* a checksum and a path -> a GPtrArray of its lines, or an empty one */
    GStringChunk *texts;
    size_t read_bytes;
};

struct source_files *source_files_new(const GPtrArray *folders)
{
    struct source_files files = {
        folders,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_string_chunk_new(16 << 10)};

    return g_memdup2(&files, sizeof(files));
}

void source_files_free(struct source_files *files)
{
    if (!files)
        return;
    g_hash_table_unref(files->files);
    g_string_chunk_free(files->texts);
    g_free(files);
}

/* A log may name any path, and even opening a device can have effects. The caller owns the
 * result, which is NULL if the file cannot be read. */
static GString *read_file(struct source_files *files, const char *path)
{
    struct stat status;

    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
        status.st_size > MAX_FILE_BYTES || files->read_bytes > MAX_READ_BYTES)
        return NULL;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        return NULL;

    GString *bytes = g_string_set_size(g_string_new(NULL), (gsize)status.st_size);
    ssize_t size = read(fd, bytes->str, bytes->len);

    close(fd);
    files->read_bytes += bytes->len;
    return g_string_truncate(bytes, (gsize)MAX(size, 0));
}

static bool has_checksum(const GString *bytes, const char *checksum)
{
    static const GChecksumType types[] = {G_CHECKSUM_MD5, G_CHECKSUM_SHA1, G_CHECKSUM_SHA256};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (strlen(checksum) != 2 * (size_t)g_checksum_type_get_length(types[i]))
            continue;

        g_autofree char *own =
            g_compute_checksum_for_data(types[i], (const guchar *)bytes->str, bytes->len);

        return !g_ascii_strcasecmp(own, checksum);
    }
    return false;
}

/* Git gives a checkout the line ends of its system, which may not be the build's. */
static bool matches(const GString *bytes, const char *checksum)
{
    if (has_checksum(bytes, checksum))
        return true;

    g_autoptr(GString) other = g_string_sized_new(bytes->len);
    bool has_returns = memchr(bytes->str, '\r', bytes->len);

    for (gsize i = 0; i < bytes->len; i++) {
        if (bytes->str[i] == '\n' && !has_returns)
            g_string_append_c(other, '\r');
        if (bytes->str[i] != '\r' || bytes->str[i + 1] != '\n')
            g_string_append_c(other, bytes->str[i]);
    }
    return has_checksum(other, checksum);
}

/* Of the line end that `text` begins with, as C# counts them, or 0. */
static size_t length_of_line_end(const char *text)
{
    static const char *const ends[] = {"\r\n", "\n", "\r", "\xc2\x85", "\u2028", "\u2029"};

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        if (*text == *ends[i] && !strncmp(text, ends[i], strlen(ends[i])))
            return strlen(ends[i]);
    }
    return 0;
}

static void split_lines(struct source_files *files, const GString *bytes, GPtrArray *lines)
{
    g_autofree char *text = text_decode(bytes->str, bytes->len);

    if (!text) /* some code page, whose other characters are not worth a guess */
        text = g_utf8_make_valid(bytes->str, (gssize)bytes->len);
    for (const char *at = text + (g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0); *at;) {
        const char *end = at;

        while (*end && !length_of_line_end(end))
            end++;
        g_ptr_array_add(lines, g_string_chunk_insert_len(files->texts, at, end - at));
        at = end + length_of_line_end(end);
    }
}

static bool try_path(struct source_files *files, const char *path, const char *checksum,
                     GPtrArray *lines)
{
    g_autoptr(GString) bytes = read_file(files, path);

    if (!bytes || !matches(bytes, checksum))
        return false;
    split_lines(files, bytes, lines);
    return true;
}

static bool try_folder(struct source_files *files, const char *folder, const char *path,
                       const char *checksum, GPtrArray *lines)
{
    for (int left = MAX_PATH_PARTS; path && left; left--) {
        path += strspn(path, "/");

        g_autofree char *whole = g_build_filename(folder, path, NULL);

        if (try_path(files, whole, checksum, lines))
            return true;
        path = strchr(path, '/');
    }
    return false;
}

/* The caller owns the result, which is empty if the file is not found. */
static GPtrArray *find_lines(struct source_files *files, struct source_line line)
{
    g_autofree char *path = g_strdelimit(g_strdup(line.file), "\\", '/');
    GPtrArray *lines = g_ptr_array_new();
    bool is_found = try_path(files, path, line.checksum, lines);

    for (guint i = 0; !is_found && files->folders && i < files->folders->len; i++)
        is_found = try_folder(files, files->folders->pdata[i], path, line.checksum, lines);
    if (!is_found)
        try_folder(files, ".", path, line.checksum, lines);
    return lines;
}

struct source_excerpt source_files_around(struct source_files *files, struct source_line line)
{
    if (!line.line || !*line.checksum)
        return (struct source_excerpt){0};

    g_autofree char *key = g_strconcat(line.checksum, " ", line.file, NULL);
    GPtrArray *lines = g_hash_table_lookup(files->files, key);

    if (!lines && g_hash_table_size(files->files) < MAX_FILES)
        g_hash_table_insert(files->files, g_steal_pointer(&key), lines = find_lines(files, line));
    if (!lines || line.line > lines->len)
        return (struct source_excerpt){0};

    uint32_t first = line.line > LINES_AROUND ? line.line - LINES_AROUND : 1;

    return (struct source_excerpt){first, MIN(line.line + LINES_AROUND, lines->len) + 1 - first,
                                   (const char *const *)lines->pdata + first - 1};
}
