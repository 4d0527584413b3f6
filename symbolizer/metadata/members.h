/* How the rows of methods and types lead to each other. */
#pragma once

#include "tables.h"

/* The MethodDef or MemberRef behind any method's token. */
struct row row_of_method(const struct metadata *metadata, uint32_t token);
struct row row_of_owner(const struct metadata *metadata, struct row method);
/* The TypeDef or TypeRef that a TypeSpec instantiates, or any other type itself. */
struct row row_of_open_type(const struct metadata *metadata, struct row type);
/* The metadata name of any of the three, which the caller frees, or NULL. */
char *row_type_name(const struct metadata *metadata, struct row type);
