/* The names of CoreCLR's MethodTables and MethodDescs, from the metadata in the process. */
#pragma once

#include "layout.h"
#include "managed.h"
#include "metadata/metadata.h"

/* As managed_ops.find_type. */
char *coreclr_describe_type(const struct coreclr_view *clr, uint64_t method_table,
                            struct type_info *type);

/* The name for any type handle, which the caller frees; NULL if it cannot be read. */
char *coreclr_type_name(const struct coreclr_view *clr, uint64_t handle);

/* Where a MethodTable's members are described. An array has only the last two. */
struct coreclr_definition {
    uint64_t module, class; /* its Module and its EEClass */
    uint32_t row;           /* of the TypeDef table */
    bool is_value;
    uint64_t parent, last_argument, element;
    uint32_t element_bytes;
};

/* Returns false if `type` is no MethodTable. */
bool coreclr_define_type(const struct coreclr_view *clr, uint64_t type,
                         struct coreclr_definition *definition);

/* What a Module's file holds, valid until the next call; NULL for an emitted one. */
const struct metadata *coreclr_metadata_of(const struct coreclr_view *clr, uint64_t module);

/* Sets the name and the kind, and `is_transient` for a dynamic method. Returns the Module that
 * defines it, or 0. */
uint64_t coreclr_describe_method(const struct coreclr_view *clr, uint64_t method,
                                 struct code_info *code);

/* That Module alone. */
uint64_t coreclr_module_of_method(const struct coreclr_view *clr, uint64_t method);

/* The finished name of a method, or with a `method_row` of 0 as metadata_type_name. */
char *edited_metadata_name(const struct coreclr_view *clr, uint64_t module, uint32_t type_row,
                           uint32_t method_row);
