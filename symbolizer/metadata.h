/* The names of types and methods in an assembly's metadata (ECMA-335, II.24). */
#pragma once

#include <allocbpf/cursor.h>
#include <glib.h>

#define TOKEN_METHOD_DEF 0x06000000U
#define TOKEN_ROW_MASK 0x00ffffffU
#define MAX_METADATA_BYTES (256U << 20)

typedef struct metadata Metadata;

/* Reads the metadata of the PE file `fd`. Returns NULL if there is none that makes sense. */
struct metadata *metadata_read(int fd);
void metadata_free(struct metadata *metadata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metadata, metadata_free)

/* The GUID of this very build of the module, in its usual spelling. */
const char *metadata_module_id(const struct metadata *metadata);

uint32_t metadata_method_count(const struct metadata *metadata);

/* The finished name for a MethodDef, MemberRef or MethodSpec token, which the caller frees; NULL
 * for a token that names no method of a type. */
char *metadata_method_name(const struct metadata *metadata, uint32_t token);
