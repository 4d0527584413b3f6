/* The types in an assembly's signatures (ECMA-335, II.23.2), spelled. The caller frees each. */
#pragma once

#include "metadata.h"

/* Where a method's generic arguments come from: the instruction that calls it. */
struct generic_scope {
    const struct metadata *metadata;
    uint32_t call;
    const struct generic_scope *outer; /* that of the caller, or NULL */
};

/* A type's token, or the owner of a method's, as names.h spells it. An argument that `scope` does
 * not give is `*`. NULL if it makes no sense. */
char *signature_type_pattern(const struct metadata *metadata, uint32_t token,
                             const struct generic_scope *scope);

/* The parameters of a MethodDef as C# has them: "(int, ref List<T>)". NULL if they make no sense.
 */
char *signature_of_method(const struct metadata *metadata, uint32_t token);

/* The same text for a method's definition and for a reference to it in any assembly, or NULL. */
char *signature_key(const struct metadata *metadata, uint32_t token);

uint32_t signature_parameter_count(const struct metadata *metadata, uint32_t token);
