/* Where a path leads. Root must not be led elsewhere by another user's link, so the path is
 * followed one name at a time, and what is found is held by its descriptor. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct place Place;

struct place {
    int directory_fd;
    char *name;      /* in that directory. It may be a link, or nothing yet */
    int stream_fd;   /* O_PATH, if that leads to a pipe, a device or an open file; else -1 */
    unsigned links;  /* followed so far */
    char *objection; /* why it is refused, where errno does not say */
};

/* Returns false and sets errno or `objection` on failure. The caller clears `place` either way. */
bool place_find(struct place *place, const char *path);
void place_clear(struct place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)
