/* Reflection from outside: the fields of a running CoreCLR's types and objects, by name. A type is
 * a MethodTable, and its name is its metadata name (names.h), without arguments. What does not
 * exist, is not loaded yet or cannot be read gives 0, NULL or false. */
#pragma once

#include "layout.h"
#include "lines/il_map.h"

#define CORE_LIBRARY "System.Private.CoreLib.dll"

#define ARRAY_LENGTH_OFFSET 8
#define ARRAY_ELEMENTS_OFFSET 16
#define OBJECT_FIELDS_OFFSET 8

struct coreclr_objects;

struct coreclr_field {
    uint32_t offset; /* from OBJECT_FIELDS_OFFSET in an object, or from the start of a struct */
    bool is_struct, is_reference;
};

/* `clr` must outlive the result, which the caller owns. */
struct coreclr_objects *coreclr_objects_new(const struct coreclr_view *clr);
void coreclr_objects_free(struct coreclr_objects *objects);

/* Drops what it knows of types, after an unload. */
void coreclr_objects_forget(struct coreclr_objects *objects);

/* The type with that name, in which * is a wildcard, in the assembly with that file name. A generic
 * one is open. */
uint64_t coreclr_type_named(struct coreclr_objects *objects, const char *file, const char *name);

/* Appends the arrays and generic types that were loaded for that assembly, as uint64_t. */
void coreclr_instantiations(struct coreclr_objects *objects, const char *file, GArray *types);

/* The same for every assembly that has code, but only generic types that derive from another than
 * Object. It takes tens of milliseconds. */
void coreclr_derived_instantiations(struct coreclr_objects *objects, GArray *types);

bool coreclr_is_type(struct coreclr_objects *objects, uint64_t handle);

/* It lives until coreclr_objects_forget, and is "" if there is none, as for an array. */
const char *coreclr_name_of(struct coreclr_objects *objects, uint64_t type);

/* The first of `type` and those that it derives from whose name ends so. */
uint64_t coreclr_ancestor(struct coreclr_objects *objects, uint64_t type, const char *suffix);

uint64_t coreclr_last_argument(struct coreclr_objects *objects, uint64_t type);

/* Of an array's type. */
uint64_t coreclr_element_type(struct coreclr_objects *objects, uint64_t type, uint32_t *bytes);

/* An instance field, which may be inherited. A property's name stands for its backing field. */
bool coreclr_field(struct coreclr_objects *objects, uint64_t type, const char *name,
                   struct coreclr_field *field);

/* The name of the one that holds such an offset, or NULL. The caller frees it. */
char *coreclr_field_at(struct coreclr_objects *objects, uint64_t handle, uint32_t offset);

/* A field's offset from the start of an object. */
uint32_t coreclr_offset(struct coreclr_objects *objects, uint64_t type, const char *name);

/* Its value in an object, if it has up to 8 bytes. */
uint64_t coreclr_value(struct coreclr_objects *objects, uint64_t object, const char *name,
                       size_t size);

/* The fields whose names begin so: stores the offsets of up to `most`, and returns how many. */
size_t coreclr_offsets_like(struct coreclr_objects *objects, uint64_t type, const char *prefix,
                            uint32_t *offsets, size_t most);

/* The IL of a method that the type itself declares. Its token is 0 if there is none. */
struct il_code coreclr_method_named(struct coreclr_objects *objects, uint64_t type,
                                    const char *name);

/* Where a static reference of a type that is not generic is. That address does not move. */
uint64_t coreclr_static(struct coreclr_objects *objects, uint64_t type, const char *name);
