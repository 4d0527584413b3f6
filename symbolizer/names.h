/* The one spelling of managed names, whatever runtime or source they come from.
 *
 * A "metadata name" is a type's name as an assembly has it, with its namespace, its outer types
 * and each one's number of generic parameters: System.Collections.Generic.Dictionary`2+Entry. */
#pragma once

#include <glib.h>

/* Dictionary<System.String,System.Int32>+Entry. `arguments` holds finished type names. Without it
 * they are T, or T1, T2, ... The caller frees the result. */
char *name_of_type(const char *metadata_name, const GPtrArray *arguments);

/* Dictionary<T1,T2>.Add: all overloads and instantiations of a method share one name, since one
 * body of code can serve many of them. The caller frees the result. */
char *name_of_method(const char *metadata_type_name, const char *method);

/* A method that was made at run time and belongs to no type. The caller frees the result. */
char *name_of_dynamic_method(const char *method);

/* Appends one type of a metadata name, after its outer types if `name` holds any. */
void name_append_type(GString *name, const char *name_space, const char *type);

/* Appends [] for rank 1, [,] for rank 2, and so on. */
void name_append_rank(GString *name, unsigned rank);

/* The type that one of ECMA-335's ELEMENT_TYPE codes stands for alone, or NULL. */
const char *name_of_element_type(unsigned element_type);
