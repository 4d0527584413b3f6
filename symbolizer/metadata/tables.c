#include "tables.h"

#define HEADER_BYTES 512 /* at most, of the root and of the tables */
#define STRING_STEP_BYTES 256
#define METADATA_SIGNATURE 0x424a5342
#define HAS_EXTRA_DATA 0x40 /* in the flags of the tables */

/* No column points at MODULE, which is 0, so that ends a list. Every table is described, since a
 * table's place follows from the sizes of all before it. */
static const uint8_t table_columns[TABLE_COUNT][MAX_COLUMNS + 1] = {
    [MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, FIELD, METHOD_DEF},
    [FIELD_PTR] = {FIELD},
    [FIELD] = {U16, STRING, BLOB},
    [METHOD_PTR] = {METHOD_DEF},
    [METHOD_DEF] = {U32, U16, U16, STRING, BLOB, PARAM},
    [PARAM_PTR] = {PARAM},
    [PARAM] = {U16, U16, STRING},
    [INTERFACE_IMPL] = {TYPE_DEF, TYPE_DEF_OR_REF},
    [MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
    [DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
    [CLASS_LAYOUT] = {U16, U32, TYPE_DEF},
    [FIELD_LAYOUT] = {U32, FIELD},
    [STAND_ALONE_SIG] = {BLOB},
    [EVENT_MAP] = {TYPE_DEF, EVENT},
    [EVENT_PTR] = {EVENT},
    [EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [PROPERTY_MAP] = {TYPE_DEF, PROPERTY},
    [PROPERTY_PTR] = {PROPERTY},
    [PROPERTY] = {U16, STRING, BLOB},
    [METHOD_SEMANTICS] = {U16, METHOD_DEF, HAS_SEMANTICS},
    [METHOD_IMPL] = {TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [MODULE_REF] = {STRING},
    [TYPE_SPEC] = {BLOB},
    [IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, MODULE_REF},
    [FIELD_RVA] = {U32, FIELD},
    [ENC_LOG] = {U32, U32},
    [ENC_MAP] = {U32},
    [ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [ASSEMBLY_PROCESSOR] = {U32},
    [ASSEMBLY_OS] = {U32, U32, U32},
    [ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [ASSEMBLY_REF_PROCESSOR] = {U32, ASSEMBLY_REF},
    [ASSEMBLY_REF_OS] = {U32, U32, U32, ASSEMBLY_REF},
    [FILE_TABLE] = {U32, STRING, BLOB},
    [EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [NESTED_CLASS] = {TYPE_DEF, TYPE_DEF},
    [GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [GENERIC_PARAM_CONSTRAINT] = {GENERIC_PARAM, TYPE_DEF_OR_REF},
    [DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [METHOD_DEBUG_INFO] = {DOCUMENT, BLOB},
    [LOCAL_SCOPE] = {METHOD_DEF, IMPORT_SCOPE, LOCAL_VARIABLE, LOCAL_CONSTANT, U32, U32},
    [LOCAL_VARIABLE] = {U16, U16, STRING},
    [LOCAL_CONSTANT] = {STRING, BLOB},
    [IMPORT_SCOPE] = {IMPORT_SCOPE, BLOB},
    [STATE_MACHINE_METHOD] = {METHOD_DEF, METHOD_DEF},
};

static const struct coded_index {
    uint8_t tag_bits, count, tables[22];
} coded_indexes[COLUMN_KIND_COUNT] = {
    [TYPE_DEF_OR_REF] = {2, 3, {TYPE_DEF, TYPE_REF, TYPE_SPEC}},
    [HAS_CONSTANT] = {2, 3, {FIELD, PARAM, PROPERTY}},
    [HAS_ATTRIBUTE] = {5, 22, {METHOD_DEF,        FIELD,         TYPE_REF,
                               TYPE_DEF,          PARAM,         INTERFACE_IMPL,
                               MEMBER_REF,        MODULE,        DECL_SECURITY,
                               PROPERTY,          EVENT,         STAND_ALONE_SIG,
                               MODULE_REF,        TYPE_SPEC,     ASSEMBLY,
                               ASSEMBLY_REF,      FILE_TABLE,    EXPORTED_TYPE,
                               MANIFEST_RESOURCE, GENERIC_PARAM, GENERIC_PARAM_CONSTRAINT,
                               METHOD_SPEC}},
    [HAS_MARSHAL] = {1, 2, {FIELD, PARAM}},
    [HAS_SECURITY] = {2, 3, {TYPE_DEF, METHOD_DEF, ASSEMBLY}},
    [MEMBER_PARENT] = {3, 5, {TYPE_DEF, TYPE_REF, MODULE_REF, METHOD_DEF, TYPE_SPEC}},
    [HAS_SEMANTICS] = {1, 2, {EVENT, PROPERTY}},
    [METHOD_DEF_OR_REF] = {1, 2, {METHOD_DEF, MEMBER_REF}},
    [MEMBER_FORWARDED] = {1, 2, {FIELD, METHOD_DEF}},
    [IMPLEMENTATION] = {2, 3, {FILE_TABLE, ASSEMBLY_REF, EXPORTED_TYPE}},
    [ATTRIBUTE_TYPE] = {3, 4, {MODULE, MODULE, METHOD_DEF, MEMBER_REF}},
    [RESOLUTION_SCOPE] = {2, 4, {MODULE, MODULE_REF, ASSEMBLY_REF, TYPE_REF}},
    [TYPE_OR_METHOD_DEF] = {1, 2, {TYPE_DEF, METHOD_DEF}},
};

/* A cursor at `offset` in `part`, with at least the next `size` bytes in place. */
static struct cursor fetch(const struct metadata *metadata, struct cursor part, uint64_t offset,
                           size_t size)
{
    part = cursor_at(part, offset);
    part.failed |= !lazy_copy_fetch(metadata->copy, part, size);
    return part;
}

uint32_t row_cell(const struct metadata *metadata, struct row row, int column)
{
    const struct table *table = &metadata->tables[row.table];
    uint64_t start = ((uint64_t)row.number - 1) * table->row_bytes + table->offsets[column];
    struct cursor bytes = fetch(metadata, table->rows, start, sizeof(uint32_t));

    if (!row.number)
        return 0;
    return (uint32_t)cursor_uint(&bytes, table->offsets[column + 1] - table->offsets[column]);
}

const char *row_string(const struct metadata *metadata, struct row row, int column)
{
    struct cursor text = cursor_at(metadata->strings, row_cell(metadata, row, column));

    for (struct cursor rest = text; cursor_left(&rest);) {
        size_t size = MIN(cursor_left(&rest), STRING_STEP_BYTES);

        if (!lazy_copy_fetch(metadata->copy, rest, size))
            break;
        if (memchr(cursor_take(&rest, size), '\0', size))
            return cursor_string(&text);
    }
    return NULL;
}

struct cursor tables_blob(const struct metadata *metadata, uint32_t index)
{
    struct cursor rest = fetch(metadata, metadata->blobs, index, sizeof(uint32_t) + 1);
    struct cursor blob = cursor_part(&rest, cursor_packed(&rest));

    return fetch(metadata, blob, 0, blob.size);
}

struct cursor row_blob(const struct metadata *metadata, struct row row, int column)
{
    return tables_blob(metadata, row_cell(metadata, row, column));
}

struct cursor row_guid(const struct metadata *metadata, struct row row, int column)
{
    uint64_t index = row_cell(metadata, row, column);

    return fetch(metadata, metadata->guids, (index - 1) * GUID_BYTES, GUID_BYTES);
}

struct row tables_decode_index(enum column kind, uint32_t value)
{
    const struct coded_index *index = &coded_indexes[kind];
    uint32_t tag = value & ((1U << index->tag_bits) - 1);

    return (struct row){tag < index->count ? index->tables[tag] : MODULE, value >> index->tag_bits};
}

struct row row_link(const struct metadata *metadata, struct row row, int column)
{
    return tables_decode_index(table_columns[row.table][column], row_cell(metadata, row, column));
}

struct row tables_last_up_to(const struct metadata *metadata, enum column table, int column,
                             uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].count;

    while (low < high) {
        uint32_t middle = high - (high - low) / 2;

        if (row_cell(metadata, (struct row){table, middle}, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return (struct row){table, low};
}

static uint8_t column_bytes(const struct metadata *metadata, enum column kind, unsigned wide_heaps)
{
    const struct coded_index *index = &coded_indexes[kind];

    if (kind < TABLE_COUNT)
        return metadata->tables[kind].count > UINT16_MAX ? 4 : 2;
    if (kind == U16 || kind == U32)
        return kind == U16 ? 2 : 4;
    if (kind <= BLOB)
        return wide_heaps >> (kind - STRING) & 1 ? 4 : 2;
    for (int i = 0; i < index->count; i++) {
        if (metadata->tables[index->tables[i]].count >> (16 - index->tag_bits))
            return 4;
    }
    return 2;
}

static void read_counts(struct metadata *metadata, struct cursor *counts, uint64_t tables)
{
    for (int i = 0; i < 64; i++) {
        uint32_t count = tables >> i & 1 ? (uint32_t)cursor_uint(counts, 4) : 0;

        if (count && i < TABLE_COUNT)
            metadata->tables[i].count = count;
    }
}

static bool read_tables(struct metadata *metadata, struct cursor stream)
{
    /* A PDB's indexes into its assembly's tables are as wide as those need. */
    struct cursor outside = cursor_at(metadata->pdb, PDB_ID_BYTES + 4);

    read_counts(metadata, &outside, cursor_uint(&outside, 8));
    cursor_take(&stream, 6);

    unsigned flags = cursor_uint(&stream, 2) & 0xff;
    uint64_t present = cursor_uint(&stream, 8);

    cursor_take(&stream, 8);
    read_counts(metadata, &stream, present);
    cursor_take(&stream, flags & HAS_EXTRA_DATA ? 4 : 0);
    for (int i = 0; i < TABLE_COUNT; i++) {
        struct table *table = &metadata->tables[i];

        for (int column = 0; table_columns[i][column]; column++) {
            table->row_bytes += column_bytes(metadata, table_columns[i][column], flags);
            table->offsets[column + 1] = table->row_bytes;
        }
        table->rows = cursor_part(&stream, (present >> i & 1) * table->count * table->row_bytes);
    }
    return !stream.failed;
}

static bool read_streams(struct metadata *metadata, struct cursor root)
{
    struct cursor headers = fetch(metadata, root, 0, HEADER_BYTES), tables = {.failed = true};

    if (cursor_uint(&headers, 4) != METADATA_SIGNATURE)
        return false;
    cursor_take(&headers, 8);
    cursor_take(&headers, cursor_uint(&headers, 4) + 2); /* the version's text, and flags */
    for (uint64_t left = cursor_uint(&headers, 2); left && !headers.failed; left--) {
        struct cursor start = cursor_at(root, cursor_uint(&headers, 4));
        struct cursor stream = cursor_part(&start, cursor_uint(&headers, 4));
        const char *name = cursor_string(&headers);

        cursor_take(&headers, -headers.at & 3);
        if (!strcmp(name, "#~") || !strcmp(name, "#-"))
            tables = stream;
        else if (!strcmp(name, "#Strings"))
            metadata->strings = stream;
        else if (!strcmp(name, "#GUID"))
            metadata->guids = stream;
        else if (!strcmp(name, "#Blob"))
            metadata->blobs = stream;
        else if (!strcmp(name, "#Pdb"))
            metadata->pdb = fetch(metadata, stream, 0, HEADER_BYTES);
    }
    return read_tables(metadata, fetch(metadata, tables, 0, HEADER_BYTES));
}

struct metadata *tables_open(const struct memory *memory, struct code_range place)
{
    g_autoptr(Metadata) metadata = g_new0(struct metadata, 1);

    metadata->copy = g_new0(struct lazy_copy, 1);
    if (place.size > MAX_METADATA_BYTES ||
        !lazy_copy_init(metadata->copy, memory, place.start, place.size) ||
        !read_streams(metadata, cursor_over(metadata->copy->bytes, place.size)))
        return NULL;
    return metadata->copy->failures ? NULL : g_steal_pointer(&metadata);
}

void metadata_free(struct metadata *metadata)
{
    if (!metadata)
        return;
    g_free(metadata->module_id);
    pe_image_clear(&metadata->image);
    lazy_copy_clear(metadata->copy);
    g_free(metadata->copy);
    g_free(metadata);
}
