/* Which live objects show one of the usual reasons for a large heap. That takes their contents,
 * which no log has. Classes are told by their fields, whose names both runtimes share. */
#pragma once

#include "heap_marks.h"

/* Appends a struct event_note for each but the duplicate strings, with its slot as its address. */
void heap_notes_find(struct heap_objects *heap, const struct heap_marks *marks, GArray *notes);
