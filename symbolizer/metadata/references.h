/* From the token in a call to the method that it means, which may be another assembly's. */
#pragma once

#include "metadata.h"

/* Where a method's token leads. */
struct method_reference {
    uint32_t definition;  /* a MethodDef token, if it is one or instantiates one. Or else: */
    char *type;           /* the metadata name of its owner, which the caller frees, or NULL */
    const char *assembly; /* that should have that type, or NULL for this one */
};

struct method_reference metadata_reference(const struct metadata *metadata, uint32_t token);

/* The assembly to which this one forwards the type of that metadata name, or NULL. */
const char *metadata_forwarded_to(const struct metadata *metadata, const char *type);

/* The MethodDef token of the method, in a row of `home`'s TypeDef table, that `token` of `from`
 * names. 0 if there is none. */
uint32_t metadata_find_method(const struct metadata *home, uint32_t type_row,
                              const struct metadata *from, uint32_t token);

/* These take a MethodDef token. The first gives another of the same type, or 0. */
uint32_t metadata_sibling_named(const struct metadata *metadata, uint32_t token, const char *name);
bool metadata_is_virtual(const struct metadata *metadata, uint32_t token);
bool metadata_takes_params(const struct metadata *metadata, uint32_t token);
