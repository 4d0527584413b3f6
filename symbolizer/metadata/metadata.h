/* The names of types and methods in an assembly's metadata (ECMA-335, II.24). */
#pragma once

#include "pe_image.h"
#include "tokens.h"

#include <allocbpf/method_form.h>

/* The metadata of a PE image; NULL if it makes no sense. The first reads all of it from a file now.
 * The second reads the image at `base` as that is needed, so `memory` must outlive its result. */
struct metadata *metadata_read(int fd);
struct metadata *metadata_open(const struct memory *memory, uint64_t base);

/* A table that frees its metadata, by address. */
static inline GHashTable *metadata_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)metadata_free);
}

/* The GUID of this very build of the module, in its usual spelling. */
const char *metadata_module_id(const struct metadata *metadata);

/* Of its file, as the compiler wrote it. */
const char *metadata_module_name(const struct metadata *metadata);

/* Only for metadata from metadata_open. */
const struct pe_image *metadata_image(const struct metadata *metadata);

uint32_t metadata_method_count(const struct metadata *metadata);
uint32_t metadata_type_count(const struct metadata *metadata);

/* Whether the module is a part of the class library, going by its name. */
bool metadata_is_frameworks(const struct metadata *metadata);

/* The finished name for a MethodDef, MemberRef or MethodSpec token, which the caller frees; NULL
 * for a token that names no method of a type. */
char *metadata_method_name(const struct metadata *metadata, uint32_t token);

/* The same without its type, or "". It lives as long as the metadata. */
const char *metadata_member_name(const struct metadata *metadata, uint32_t token);

/* What kind of state machine, if any, a method is a member of, and the body of. */
enum method_form metadata_owner_form(const struct metadata *metadata, uint32_t token);
enum method_form metadata_method_form(const struct metadata *metadata, uint32_t token);

/* The metadata name (names.h) of a row of the TypeDef table, which the caller frees, or NULL. */
char *metadata_type_name(const struct metadata *metadata, uint32_t row);

/* How many fields such a type declares, but for constants. */
uint32_t metadata_stored_field_count(const struct metadata *metadata, uint32_t type_row);

/* Of a row of the Field table, or "". It lives as long as the metadata. */
const char *metadata_field_name(const struct metadata *metadata, uint32_t row);

/* The token of a type's first method with that name, or 0. */
uint32_t metadata_method_named(const struct metadata *metadata, uint32_t type_row,
                               const char *name);
