/* The tables and heaps of ECMA-335's metadata (II.24), which a portable PDB has too. Only this
 * folder sees them. What does not exist reads as 0, NULL or a failed cursor. */
#pragma once

#include "pe_image.h"
#include "process/lazy_copy.h"
#include "tokens.h"

#define MAX_COLUMNS 9
#define GUID_BYTES 16
#define PDB_ID_BYTES 20

/* A column's kind: an index into the table of that number, or one of those after TABLE_COUNT. */
// clang-format off
enum column {
    MODULE, TYPE_REF, TYPE_DEF, FIELD_PTR, FIELD, METHOD_PTR, METHOD_DEF, PARAM_PTR, PARAM,
    INTERFACE_IMPL, MEMBER_REF, CONSTANT, CUSTOM_ATTRIBUTE, FIELD_MARSHAL, DECL_SECURITY,
    CLASS_LAYOUT, FIELD_LAYOUT, STAND_ALONE_SIG, EVENT_MAP, EVENT_PTR, EVENT, PROPERTY_MAP,
    PROPERTY_PTR, PROPERTY, METHOD_SEMANTICS, METHOD_IMPL, MODULE_REF, TYPE_SPEC, IMPL_MAP,
    FIELD_RVA, ENC_LOG, ENC_MAP, ASSEMBLY, ASSEMBLY_PROCESSOR, ASSEMBLY_OS, ASSEMBLY_REF,
    ASSEMBLY_REF_PROCESSOR, ASSEMBLY_REF_OS, FILE_TABLE, EXPORTED_TYPE, MANIFEST_RESOURCE,
    NESTED_CLASS, GENERIC_PARAM, METHOD_SPEC, GENERIC_PARAM_CONSTRAINT,

    /* A portable PDB's. Its last, which we do not read, is left out. */
    DOCUMENT = 0x30, METHOD_DEBUG_INFO, LOCAL_SCOPE, LOCAL_VARIABLE, LOCAL_CONSTANT, IMPORT_SCOPE,
    STATE_MACHINE_METHOD,
    TABLE_COUNT,

    U16, U32, STRING, GUID, BLOB,

    /* Coded indexes: a tag in the low bits says which table. */
    TYPE_DEF_OR_REF, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_PARENT,
    HAS_SEMANTICS, METHOD_DEF_OR_REF, MEMBER_FORWARDED, IMPLEMENTATION, ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE, TYPE_OR_METHOD_DEF,
    COLUMN_KIND_COUNT,
};
// clang-format on

/* The columns that we read. */
enum {
    MODULE_NAME = 1,
    MODULE_ID = 2,
    TYPE_SCOPE = 0, /* TypeRef only */
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIELDS = 4,  /* TypeDef only */
    TYPE_METHODS = 5, /* TypeDef only */
    FIELD_FLAGS = 0,
    FIELD_NAME = 1,
    METHOD_ADDRESS = 0,
    METHOD_IMPLEMENTATION = 1,
    METHOD_FLAGS = 2,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    METHOD_PARAMETERS = 5,
    MEMBER_OWNER = 0,
    MEMBER_NAME = 1,
    MEMBER_SIGNATURE = 2,
    SPEC_METHOD = 0,
    SPEC_ARGUMENTS = 1,
    ATTRIBUTE_OWNER = 0,
    ATTRIBUTE_CONSTRUCTOR = 1,
    REFERENCE_NAME = 6,
    EXPORTED_NAME = 2,
    EXPORTED_NAMESPACE = 3,
    EXPORTED_HOME = 4,
    NESTED_INNER = 0,
    NESTED_OUTER = 1,
    GENERIC_NUMBER = 0,
    GENERIC_OWNER = 2,
    GENERIC_NAME = 3,
};

struct table {
    struct cursor rows;
    uint32_t count;
    uint8_t offsets[MAX_COLUMNS + 1], row_bytes;
};

struct metadata {
    struct lazy_copy *copy;
    struct cursor strings, guids, blobs, pdb;
    struct table tables[TABLE_COUNT];
    char *module_id;
    struct pe_image image; /* all zeros in a PDB */
};

/* A row of a table, counted from 1. */
struct row {
    enum column table;
    uint32_t number;
};

/* Reads the metadata at `place` as it is needed. NULL if its headers make no sense. */
struct metadata *tables_open(const struct memory *memory, struct code_range place);

uint32_t row_cell(const struct metadata *metadata, struct row row, int column);
const char *row_string(const struct metadata *metadata, struct row row, int column);
struct cursor row_blob(const struct metadata *metadata, struct row row, int column);
struct cursor row_guid(const struct metadata *metadata, struct row row, int column);
/* The row that a coded index names. */
struct row row_link(const struct metadata *metadata, struct row row, int column);

struct cursor tables_blob(const struct metadata *metadata, uint32_t index);
struct row tables_decode_index(enum column kind, uint32_t value);

/* The last row whose `column` is at most `value`, in a table that is sorted by it. */
struct row tables_last_up_to(const struct metadata *metadata, enum column table, int column,
                             uint32_t value);

static inline bool row_exists(const struct metadata *metadata, struct row row)
{
    return row.table < TABLE_COUNT && row.number && row.number <= metadata->tables[row.table].count;
}

static inline struct row row_of_token(uint32_t token)
{
    return (struct row){token >> 24 < TABLE_COUNT ? token >> 24 : MODULE, token & TOKEN_ROW_MASK};
}
