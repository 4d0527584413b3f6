#include "control_file.h"

#include <allocbpf/cleanup.h>
#include <allocbpf/text.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_CONTROL_BYTES 4096

bool control_text_parse(const char *bytes, size_t size, int64_t *counter)
{
    g_autofree char *text = text_decode(bytes, size);

    return text &&
           g_ascii_string_to_signed(text_trim(text), 10, INT64_MIN, INT64_MAX, counter, NULL);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_counter(const struct control_file *file, int64_t *counter)
{
    char bytes[MAX_CONTROL_BYTES];

    if (!S_ISREG(file->status.st_mode))
        return "is not a plain file";

    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t size = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));

    close_if_open(fd);
    if (size < 0)
        return "cannot be read";
    return size < MAX_CONTROL_BYTES && control_text_parse(bytes, (size_t)size, counter)
               ? NULL
               : "holds no whole number";
}

char *control_file_look(struct control_file *file, int64_t *counter)
{
    struct stat status;
    bool is_there = !stat(file->path, &status);

    status = is_there ? status : (struct stat){0};
    if (file->has_looked && is_unchanged(&status, &file->status))
        return g_steal_pointer(&file->problem);
    file->has_looked = true;
    file->status = status;

    const char *problem = is_there ? read_counter(file, counter) : "is missing";

    g_free(file->problem);
    file->problem = problem ? g_strdup_printf("%s %s, so the counter of --gc-dumps is left as it "
                                              "is. Write a number into it, such as 1.",
                                              file->path, problem)
                            : NULL;
    return NULL;
}

void control_file_clear(struct control_file *file)
{
    g_free(file->problem);
}
