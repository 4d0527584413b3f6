/* The live strings that have the text of an earlier one. */
#pragma once

#include "heap_marks.h"

/* Returns a bit for each, in a bitmap that the caller frees. It finds none if that would take more
 * memory than the copy may. Unless `texts` is NULL, it gets a struct event_note for the texts that
 * waste the most, with a slot as its address and a text that the caller frees. */
uint64_t *duplicate_strings_find(struct heap_objects *heap, const struct heap_marks *marks,
                                 GArray *texts);
