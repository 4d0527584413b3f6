/* The file of --gc-commands, which holds one whole number. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct control_file {
    const char *path;
    struct stat status; /* at the last look; all zeros if it was not there */
    bool has_looked;
    char *problem; /* that is not told yet */
};

/* Sets `*counter` at the first look, and whenever the file has been modified. Returns a warning for
 * the caller to free, or NULL. A file is empty or gone for a moment while it is being written, so
 * it takes two looks to warn. */
char *control_file_look(struct control_file *file, int64_t *counter);
void control_file_clear(struct control_file *file);

/* A number with any byte order mark, in UTF-8 or UTF-16, and any white space around it. */
bool control_text_parse(const char *bytes, size_t size, int64_t *counter);
