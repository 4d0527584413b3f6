/* The files of --every, those of earlier runs too: which are kept, and which are deleted. Any
 * thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A path that gets a segment's stamp before its extension. */
struct segment_name {
    const char *path;
    size_t extension_length;
};

/* Each is 0 for no limit. */
struct retention {
    int keep;
    uint64_t keep_bytes;
};

/* The caller frees the results. The time keeps one recording's segments apart from the next one's,
 * and both sort by name. */
char *segment_stamp_now(unsigned number);
char *segment_path(struct segment_name name, const char *stamp);

/* Whether they are the paths of two segments with one name. */
bool segment_paths_are_alike(const char *a, const char *b);

/* `names` are struct segment_name, the log's first, and must outlive the result, which the caller
 * owns. */
struct segment_store *segment_store_open(const GArray *names, struct retention retention);
void segment_store_free(struct segment_store *store);

/* A log has begun; and later all files of that segment are whole. Both may delete older ones. */
void segment_store_begin(struct segment_store *store, const char *stamp);
void segment_store_finish(struct segment_store *store, const char *stamp);

/* Keeps the segments around this moment, with a file beside each that says why. */
void segment_store_keep(struct segment_store *store, const char *cause);

/* The disk is full: if there is a limit, deletes the oldest segments that are not kept. */
void segment_store_make_room(struct segment_store *store);
