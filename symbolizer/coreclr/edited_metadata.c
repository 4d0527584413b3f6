/* The metadata that the runtime keeps in tables that it can add to: that of an emitted module, and
 * that of one that hot reload has changed. It is read in place, while the runtime goes on adding.
 * The caller frees the result, which is NULL if there is no such row. */
#include "coreclr_names.h"

#include "names.h"

#define ATTEMPTS 4
#define WIDENING_US 2000UL
#define MAX_SEGMENTS 4096

/* No descriptor has these. They are the same from .NET 8 to 10, and the runtime's debugger relies
 * on them too (md/datasource/targettypes.cpp). */
enum {
    FILE_IS_EDITABLE = 16, /* in a PEAssembly */
    FILE_IMPORT = 24,
    IMPORT_MODEL = 16, /* in an MDInternalRW */

    MODEL_ROW_COUNTS = 32, /* in a CMiniMdRW */
    MODEL_TABLE_COUNT = 216,
    MODEL_SHAPES = 224,
    MODEL_POOLS = 1368,
    MODEL_STRINGS = 5328,

    POOL_FIRST_SEGMENT = 8,
    POOL_ROW_BYTES = 72,
    POOL_BYTES = 80,
};

/* ECMA-335's tables, and their columns. */
enum {
    TYPE_DEF = 0x02,
    METHOD_DEF = 0x06,
    NESTED_CLASS = 0x29,
    TABLE_COUNT = 0x2d,

    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    METHOD_NAME = 3,
    NESTED_INNER = 0,
    NESTED_OUTER = 1,
};

/* CMiniTableDef, and CMiniColDef. */
struct shape {
    uint64_t columns;
    uint8_t column_count, key;
    uint16_t row_bytes;
    uint32_t padding;
};

struct column {
    uint8_t type, offset, size;
};

/* StgPoolSeg. A pool grows by further segments, and no row or string lies across two. */
struct segment {
    uint64_t bytes, next;
    uint32_t capacity, size;
};

struct model {
    struct memory_reader reader;
    uint64_t address;
    bool is_widening;
    struct shape shapes[TABLE_COUNT];
};

static bool open_model(const struct coreclr_view *clr, uint64_t module, struct model *model)
{
    struct memory_reader *reader = &model->reader;

    *model = (struct model){process_reader(clr->process)};

    uint64_t file = memory_pointer(reader, module, clr->layout.module_file);

    if (!memory_field(reader, file, FILE_IS_EDITABLE, 4))
        return false;
    model->address =
        memory_pointer(reader, memory_pointer(reader, file, FILE_IMPORT), IMPORT_MODEL);
    return memory_field(reader, model->address, MODEL_TABLE_COUNT, 4) == TABLE_COUNT &&
           memory_read(reader, model->address + MODEL_SHAPES, model->shapes, sizeof(model->shapes));
}

/* Once in its life, when it outgrows indexes of 16 bits, every table is moved and widened. */
static bool has_held_still(struct model *model)
{
    struct shape shapes[TABLE_COUNT];

    memory_read(&model->reader, model->address + MODEL_SHAPES, shapes, sizeof(shapes));
    return !model->reader.failed && !memcmp(shapes, model->shapes, sizeof(shapes));
}

static uint64_t address_in_pool(struct model *model, uint64_t pool, uint64_t offset)
{
    struct segment segment = {.next = pool + POOL_FIRST_SEGMENT};

    for (int i = 0; i < MAX_SEGMENTS && segment.next; i++) {
        memory_read(&model->reader, segment.next, &segment, sizeof(segment));
        if (offset < segment.size)
            return segment.bytes + offset;
        offset -= segment.size;
    }
    model->reader.failed = true;
    return 0;
}

static uint32_t cell(struct model *model, unsigned table, uint32_t row, unsigned index)
{
    struct memory_reader *reader = &model->reader;
    const struct shape *shape = &model->shapes[table];
    uint64_t pool = model->address + MODEL_POOLS + (uint64_t)table * POOL_BYTES;
    uint64_t start = address_in_pool(model, pool, ((uint64_t)row - 1) * shape->row_bytes);
    struct column column;

    memory_read(reader, shape->columns + index * sizeof(column), &column, sizeof(column));

    uint32_t value = (uint32_t)memory_field(reader, start, column.offset, column.size);

    /* A pool is widened before its shape says so. */
    model->is_widening |=
        memory_field(reader, pool, POOL_ROW_BYTES, 4) != shape->row_bytes && !reader->failed;
    reader->failed |= model->is_widening;
    return value;
}

static char *string_cell(struct model *model, unsigned table, uint32_t row, unsigned index)
{
    uint32_t offset = cell(model, table, row, index);

    return memory_string(&model->reader,
                         address_in_pool(model, model->address + MODEL_STRINGS, offset));
}

/* A nested type's row is added with the type, so that table is sorted. */
static uint32_t outer_type_of(struct model *model, uint32_t type)
{
    uint32_t low = 0, high = (uint32_t)memory_field(&model->reader, model->address,
                                                    MODEL_ROW_COUNTS + 4 * NESTED_CLASS, 4);

    while (low < high && !model->reader.failed) {
        uint32_t middle = high - (high - low) / 2;
        uint32_t inner = cell(model, NESTED_CLASS, middle, NESTED_INNER);

        if (inner == type)
            return cell(model, NESTED_CLASS, middle, NESTED_OUTER);
        if (inner && inner < type) /* the last row may be blank yet */
            low = middle;
        else
            high = middle - 1;
    }
    return 0;
}

static char *type_name(struct model *model, uint32_t row)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (int depth = 0; row; row = outer_type_of(model, row), depth++) {
        g_autofree char *space = string_cell(model, TYPE_DEF, row, TYPE_NAMESPACE);
        g_autofree char *own = string_cell(model, TYPE_DEF, row, TYPE_NAME);

        if (depth == MAX_TYPE_NESTING || model->reader.failed ||
            !name_prepend_type(name, space, own))
            return NULL;
    }
    return name->len ? g_strdup(name->str) : NULL;
}

char *edited_metadata_name(const struct coreclr_view *clr, uint64_t module, uint32_t type_row,
                           uint32_t method_row)
{
    struct model model;

    for (int attempt = 0; attempt < ATTEMPTS && open_model(clr, module, &model); attempt++) {
        g_autofree char *type = type_name(&model, type_row);
        g_autofree char *method =
            method_row ? string_cell(&model, METHOD_DEF, method_row, METHOD_NAME) : NULL;

        if (model.is_widening) /* its thread may be waiting for our core */
            g_usleep(WIDENING_US << attempt);
        if (!has_held_still(&model))
            continue;
        if (!method_row)
            return g_steal_pointer(&type);
        return type && method && *method ? name_of_method(type, method) : NULL;
    }
    return NULL;
}
