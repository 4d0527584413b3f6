/* Makes a type's name from the names of the types in it. A few instantiations can make a name of
 * gigabytes, so each distinct part is spelled once and fitted (names.h). The mark in a part that
 * was cut goes into the whole, which so differs whenever any part does. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct type_speller;

/* Returns the name for the speller to free, or NULL. Gets its parts from type_speller_part. */
typedef char *spell_function(struct type_speller *speller, void *context, uint64_t type);

/* The caller frees the result. NULL if the type, or any part of it, has no name. */
char *type_speller_run(spell_function *spell, void *context, uint64_t type);

/* Never NULL, and valid until the run ends. */
const char *type_speller_part(struct type_speller *speller, uint64_t type);

/* Whether further parts are of no use. Loops over untrusted counts end by this. */
bool type_speller_is_done(const struct type_speller *speller);
