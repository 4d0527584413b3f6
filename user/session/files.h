/* The files that a command makes. One is written under another name and then renamed, so a run that
 * fails leaves what was there. Under sudo they belong to the caller. No function here goes through
 * another user's link. */
#pragma once

#include <allocbpf/cleanup.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How long to wait for a pipe to get a reader. With all zeros, for ever. */
struct reader_wait {
    const atomic_bool *is_stopping;
    uint64_t end_ns;
};

/* Checks that the file can be made, and changes nothing. A pipe or a device is opened, and will be
 * written as it is. The caller owns the result. Returns NULL and sets `error` on failure. */
struct new_file *new_file_prepare(const char *path, struct reader_wait wait, GError **error);

/* Deletes what has been written, unless it was committed. */
void new_file_free(struct new_file *file);
DEFINE_AUTOPTR(NewFile, new_file)

const char *new_file_path(const struct new_file *file);

/* Whether committing it would take the place of another. */
bool new_file_would_replace(const struct new_file *file);

/* Both return a descriptor for the caller to close, or -1 and set `error`. A log is private, can be
 * read as it grows, and does not block. */
int new_file_open_report(struct new_file *file, bool is_private, GError **error);
int new_file_open_log(struct new_file *file, GError **error);

/* Gives it its name. A log that had that name becomes NAME.old. */
bool new_file_commit(struct new_file *file, GError **error);

/* A small private file, as far as it can be written. */
void file_replace(const char *path, const char *text);

void file_delete(const char *path);
