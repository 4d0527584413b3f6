/* The one spelling of managed names, whatever runtime or source they come from.
 *
 * A "metadata name" is a type's name as an assembly has it, with its namespace, its outer types
 * and each one's number of generic parameters: System.Collections.Generic.Dictionary`2+Entry. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_FITTED_NAME_BYTES 4096
#define MAX_TYPE_NESTING 1024 /* of a type in types; more is taken for a ring */
#define NAME_CUT "..."

/* Takes over `name`, which may be NULL, and returns it. If it is too long, its middle gives way to
 * "...#HASH...", a hash of all of it, so that names that differ still do. */
char *name_fit(char *name);

/* Dictionary<System.String,System.Int32>+Entry. `arguments` holds finished type names. Without it
 * they are T, or T1, T2, ... The caller frees the result. */
char *name_of_type(const char *metadata_name, const GPtrArray *arguments);

/* Dictionary<T1,T2>.Add: all overloads and instantiations of a method share one name, since one
 * body of code can serve many of them. The caller frees the result. */
char *name_of_method(const char *metadata_type_name, const char *method);

/* A method's own name, without the interface that an explicit implementation has before it. */
const char *name_of_member(const char *method);

/* A property's backing field goes by the property's name. The caller frees the result. */
char *name_of_field(const char *field);

/* A method that was made at run time and belongs to no type. The caller frees the result. */
char *name_of_dynamic_method(const char *method);

/* Puts one type of a metadata name before those that are nested in it. Returns false if either
 * string is NULL, or the type's is empty, as what could not be read is. */
bool name_prepend_type(GString *name, const char *name_space, const char *type);

/* Appends [] for rank 1, [,] for rank 2, and so on. */
void name_append_rank(GString *name, unsigned rank);

/* The type that one of ECMA-335's ELEMENT_TYPE codes stands for alone, or NULL. */
const char *name_of_element_type(unsigned element_type);

/* `prefixes` ends with NULL. `name` may be NULL. */
bool name_has_prefix_in(const char *name, const char *const *prefixes);

/* Whether a type or an assembly is a part of the class library, going by its name. */
bool name_is_frameworks(const char *name);

struct type_speller;

/* Returns the name for the speller to free, or NULL. Gets its parts from type_speller_part. */
typedef char *spell_function(struct type_speller *speller, void *context, uint64_t type);

/* The caller frees the result. NULL if the type, or any part of it, has no name. */
char *type_speller_run(spell_function *spell, void *context, uint64_t type);

/* Never NULL, and valid until the run ends. */
const char *type_speller_part(struct type_speller *speller, uint64_t type);

/* Whether further parts are of no use. Loops over untrusted counts end by this. */
bool type_speller_is_done(const struct type_speller *speller);
