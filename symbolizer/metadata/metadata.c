#include "metadata.h"

#include "names.h"
#include "process/lazy_copy.h"

#include <allocbpf/text.h>

#define HEADER_BYTES 512 /* at most, of the root and of the tables */
#define STRING_STEP_BYTES 256
#define METADATA_SIGNATURE 0x424a5342
#define MAX_COLUMNS 9
#define GUID_BYTES 16
#define HAS_EXTRA_DATA 0x40 /* in the flags of the tables */
#define ELEMENT_TYPE_GENERIC_INSTANCE 0x15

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
    TABLE_COUNT,

    U16, U32, STRING, GUID, BLOB,

    /* Coded indexes: a tag in the low bits says which table. */
    TYPE_DEF_OR_REF, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_PARENT,
    HAS_SEMANTICS, METHOD_DEF_OR_REF, MEMBER_FORWARDED, IMPLEMENTATION, ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE, TYPE_OR_METHOD_DEF,
    COLUMN_KIND_COUNT,
};
// clang-format on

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

/* The columns that we read. */
enum {
    MODULE_NAME = 1,
    MODULE_ID = 2,
    TYPE_SCOPE = 0, /* TypeRef only */
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIELDS = 4,  /* TypeDef only */
    TYPE_METHODS = 5, /* TypeDef only */
    FIELD_NAME = 1,
    METHOD_NAME = 3,
    MEMBER_OWNER = 0,
    MEMBER_NAME = 1,
    NESTED_INNER = 0,
    NESTED_OUTER = 1,
};

struct table {
    struct cursor rows;
    uint32_t count;
    uint8_t offsets[MAX_COLUMNS + 1], row_bytes;
};

struct metadata {
    struct lazy_copy *copy;
    struct cursor strings, guids, blobs;
    struct table tables[TABLE_COUNT];
    char *module_id;
};

/* A row of a table, counted from 1. */
struct row {
    enum column table;
    uint32_t number;
};

/* A cursor at `offset` in `part`, with at least the next `size` bytes in place. */
static struct cursor fetch(const struct metadata *metadata, struct cursor part, uint64_t offset,
                           size_t size)
{
    part = cursor_at(part, offset);
    part.failed |= !lazy_copy_fetch(metadata->copy, part, size);
    return part;
}

static uint32_t cell(const struct metadata *metadata, struct row row, int column)
{
    const struct table *table = &metadata->tables[row.table];
    uint64_t start = ((uint64_t)row.number - 1) * table->row_bytes + table->offsets[column];
    struct cursor bytes = fetch(metadata, table->rows, start, sizeof(uint32_t));

    if (!row.number)
        return 0;
    return (uint32_t)cursor_uint(&bytes, table->offsets[column + 1] - table->offsets[column]);
}

/* NULL if it has no end. */
static const char *string_cell(const struct metadata *metadata, struct row row, int column)
{
    struct cursor text = cursor_at(metadata->strings, cell(metadata, row, column));

    for (struct cursor rest = text; cursor_left(&rest);) {
        size_t size = MIN(cursor_left(&rest), STRING_STEP_BYTES);

        if (!lazy_copy_fetch(metadata->copy, rest, size))
            break;
        if (memchr(cursor_take(&rest, size), '\0', size))
            return cursor_string(&text);
    }
    return NULL;
}

static struct row decode_index(enum column kind, uint32_t value)
{
    const struct coded_index *index = &coded_indexes[kind];
    uint32_t tag = value & ((1U << index->tag_bits) - 1);

    return (struct row){tag < index->count ? index->tables[tag] : MODULE, value >> index->tag_bits};
}

static struct row coded_cell(const struct metadata *metadata, struct row row, int column)
{
    return decode_index(table_columns[row.table][column], cell(metadata, row, column));
}

static bool exists(const struct metadata *metadata, struct row row)
{
    return row.table < TABLE_COUNT && row.number && row.number <= metadata->tables[row.table].count;
}

/* The last row whose `column` is at most `value`, in a table that is sorted by it. */
static struct row last_row_up_to(const struct metadata *metadata, enum column table, int column,
                                 uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].count;

    while (low < high) {
        uint32_t middle = high - (high - low) / 2;

        if (cell(metadata, (struct row){table, middle}, column) <= value)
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

static bool read_tables(struct metadata *metadata, struct cursor stream)
{

    cursor_take(&stream, 6);

    unsigned flags = cursor_uint(&stream, 2) & 0xff;
    uint64_t present = cursor_uint(&stream, 8);

    cursor_take(&stream, 8);
    for (int i = 0; i < 64; i++) {
        uint32_t count = present >> i & 1 ? (uint32_t)cursor_uint(&stream, 4) : 0;

        if (i < TABLE_COUNT)
            metadata->tables[i].count = count;
    }
    cursor_take(&stream, flags & HAS_EXTRA_DATA ? 4 : 0);
    for (int i = 0; i < TABLE_COUNT; i++) {
        struct table *table = &metadata->tables[i];

        for (int column = 0; table_columns[i][column]; column++) {
            table->row_bytes += column_bytes(metadata, table_columns[i][column], flags);
            table->offsets[column + 1] = table->row_bytes;
        }
        table->rows = cursor_part(&stream, (uint64_t)table->count * table->row_bytes);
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
    }
    return read_tables(metadata, fetch(metadata, tables, 0, HEADER_BYTES));
}

static char *read_module_id(const struct metadata *metadata)
{
    uint64_t index = cell(metadata, (struct row){MODULE, 1}, MODULE_ID);
    struct cursor guid = fetch(metadata, metadata->guids, (index - 1) * GUID_BYTES, GUID_BYTES);

    return text_take_guid(&guid);
}

struct metadata *metadata_open(const struct memory *memory, uint64_t base)
{
    struct code_range place = pe_image_find_metadata(memory, base);
    g_autoptr(Metadata) metadata = g_new0(struct metadata, 1);

    metadata->copy = g_new0(struct lazy_copy, 1);
    if (place.size > MAX_METADATA_BYTES ||
        !lazy_copy_init(metadata->copy, memory, place.start, place.size) ||
        !read_streams(metadata, cursor_over(metadata->copy->bytes, place.size)))
        return NULL;
    metadata->module_id = read_module_id(metadata);
    return metadata->copy->failures ? NULL : g_steal_pointer(&metadata);
}

struct metadata *metadata_read(int fd)
{
    const struct memory file = memory_in_file(fd);
    g_autoptr(Metadata) metadata = metadata_open(&file, 0);
    struct lazy_copy *copy = metadata ? metadata->copy : NULL;

    if (!copy || !lazy_copy_fetch(copy, cursor_over(copy->bytes, copy->size), copy->size))
        return NULL;
    copy->memory = NULL;
    return g_steal_pointer(&metadata);
}

void metadata_free(struct metadata *metadata)
{
    if (!metadata)
        return;
    g_free(metadata->module_id);
    lazy_copy_clear(metadata->copy);
    g_free(metadata->copy);
    g_free(metadata);
}

const char *metadata_module_id(const struct metadata *metadata)
{
    return metadata->module_id;
}

uint32_t metadata_method_count(const struct metadata *metadata)
{
    return metadata->tables[METHOD_DEF].count;
}

uint32_t metadata_type_count(const struct metadata *metadata)
{
    return metadata->tables[TYPE_DEF].count;
}

bool metadata_is_frameworks(const struct metadata *metadata)
{
    static const char *const prefixes[] = {"System.", "Microsoft.", "Mono.", "mscorlib.", NULL};

    return name_has_prefix_in(string_cell(metadata, (struct row){MODULE, 1}, MODULE_NAME),
                              prefixes);
}

/* The generic type that a TypeSpec instantiates. */
static struct row generic_type_of(const struct metadata *metadata, struct row type_spec)
{
    struct cursor blob =
        fetch(metadata, metadata->blobs, cell(metadata, type_spec, 0), HEADER_BYTES);

    cursor_packed(&blob); /* its length */
    if (cursor_uint(&blob, 1) != ELEMENT_TYPE_GENERIC_INSTANCE)
        return (struct row){MODULE, 0};
    cursor_take(&blob, 1); /* class or value type */
    return decode_index(TYPE_DEF_OR_REF, cursor_packed(&blob));
}

static struct row outer_type_of(const struct metadata *metadata, struct row type)
{
    if (type.table == TYPE_REF)
        return coded_cell(metadata, type, TYPE_SCOPE);

    struct row nesting = last_row_up_to(metadata, NESTED_CLASS, NESTED_INNER, type.number);
    bool is_nested = cell(metadata, nesting, NESTED_INNER) == type.number;

    return (struct row){TYPE_DEF, is_nested ? cell(metadata, nesting, NESTED_OUTER) : 0};
}

/* The metadata name of a TypeDef, TypeRef or TypeSpec, or NULL. */
static char *type_name(const struct metadata *metadata, struct row type)
{
    g_autoptr(GString) name = g_string_new(NULL);

    if (type.table == TYPE_SPEC)
        type = generic_type_of(metadata, type);
    for (int depth = 0;
         exists(metadata, type) && (type.table == TYPE_DEF || type.table == TYPE_REF);
         type = outer_type_of(metadata, type), depth++) {
        if (depth == MAX_TYPE_NESTING ||
            !name_prepend_type(name, string_cell(metadata, type, TYPE_NAMESPACE),
                               string_cell(metadata, type, TYPE_NAME)))
            return NULL;
    }
    return name->len ? g_strdup(name->str) : NULL;
}

char *metadata_type_name(const struct metadata *metadata, uint32_t row)
{
    unsigned failures = metadata->copy->failures;
    g_autofree char *name = type_name(metadata, (struct row){TYPE_DEF, row});

    return metadata->copy->failures == failures ? g_steal_pointer(&name) : NULL;
}

/* Its first field is its state, and the second tells. An async iterator counts as async. */
enum method_form metadata_state_machine(const struct metadata *metadata, uint32_t row)
{
    if (!metadata)
        return FORM_UNKNOWN;

    struct row second = {FIELD, cell(metadata, (struct row){TYPE_DEF, row}, TYPE_FIELDS) + 1};
    const char *name = string_cell(metadata, second, FIELD_NAME);

    if (!g_strcmp0(name, "<>t__builder"))
        return FORM_ASYNC;
    return g_strcmp0(name, "<>2__current") != 0 ? FORM_UNKNOWN : FORM_ITERATOR;
}

/* A type owns a run of methods: by their rows, or in unoptimised metadata by the table that orders
 * them. */
static struct row owner_of(const struct metadata *metadata, uint32_t method)
{
    struct row place = {METHOD_PTR, metadata->tables[METHOD_PTR].count};

    while (place.number && cell(metadata, place, 0) != method)
        place.number--;
    return last_row_up_to(metadata, TYPE_DEF, TYPE_METHODS, place.number ? place.number : method);
}

char *metadata_method_name(const struct metadata *metadata, uint32_t token)
{
    struct row method = {token >> 24, token & TOKEN_ROW_MASK};
    unsigned failures = metadata->copy->failures;

    if (method.table == METHOD_SPEC)
        method = coded_cell(metadata, method, 0);
    if (!exists(metadata, method) || (method.table != METHOD_DEF && method.table != MEMBER_REF))
        return NULL;

    bool is_defined = method.table == METHOD_DEF;
    g_autofree char *type =
        type_name(metadata, is_defined ? owner_of(metadata, method.number)
                                       : coded_cell(metadata, method, MEMBER_OWNER));
    const char *name = string_cell(metadata, method, is_defined ? METHOD_NAME : MEMBER_NAME);

    if (!type || !name || !*name || metadata->copy->failures != failures)
        return NULL;
    return name_of_method(type, name);
}
