#include "metadata.h"

#include "members.h"
#include "names.h"

#include <allocbpf/text.h>

#define IS_CONSTANT 0x40 /* FieldAttributes.Literal */

struct metadata *metadata_open(const struct memory *memory, uint64_t base)
{
    struct pe_image image;

    pe_image_init(&image, memory, base);

    g_autoptr(Metadata) metadata = tables_open(memory, image.metadata);

    if (!metadata) {
        pe_image_clear(&image);
        return NULL;
    }

    struct cursor guid = row_guid(metadata, (struct row){MODULE, 1}, MODULE_ID);

    metadata->image = image;
    metadata->module_id = text_take_guid(&guid);
    return metadata->copy->failures ? NULL : g_steal_pointer(&metadata);
}

struct metadata *metadata_read(int fd)
{
    const struct memory file = memory_in_file(fd);
    g_autoptr(Metadata) metadata = metadata_open(&file, 0);
    struct lazy_copy *copy = metadata ? metadata->copy : NULL;

    if (!copy || !lazy_copy_fetch(copy, cursor_over(copy->bytes, copy->size), copy->size))
        return NULL;
    copy->memory = metadata->image.memory = NULL;
    return g_steal_pointer(&metadata);
}

const char *metadata_module_id(const struct metadata *metadata)
{
    return metadata->module_id;
}

const char *metadata_module_name(const struct metadata *metadata)
{
    const char *name = row_string(metadata, (struct row){MODULE, 1}, MODULE_NAME);

    return name ? name : "";
}

const struct pe_image *metadata_image(const struct metadata *metadata)
{
    return &metadata->image;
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
    return name_is_frameworks(metadata_module_name(metadata));
}

char *metadata_type_name(const struct metadata *metadata, uint32_t row)
{
    unsigned failures = metadata->copy->failures;
    g_autofree char *name = row_type_name(metadata, (struct row){TYPE_DEF, row});

    return metadata->copy->failures == failures ? g_steal_pointer(&name) : NULL;
}

/* A type's members reach up to the next type's. */
static uint32_t end_of_members(const struct metadata *metadata, uint32_t type_row, int column,
                               enum column table)
{
    struct row next = {TYPE_DEF, type_row + 1};
    uint32_t end = metadata->tables[table].count + 1;

    return row_exists(metadata, next) ? MIN(row_cell(metadata, next, column), end) : end;
}

uint32_t metadata_stored_field_count(const struct metadata *metadata, uint32_t type_row)
{
    struct row field = {FIELD, row_cell(metadata, (struct row){TYPE_DEF, type_row}, TYPE_FIELDS)};
    uint32_t end = end_of_members(metadata, type_row, TYPE_FIELDS, FIELD), count = 0;

    for (; field.number && field.number < end; field.number++)
        count += !(row_cell(metadata, field, FIELD_FLAGS) & IS_CONSTANT);
    return count;
}

const char *metadata_field_name(const struct metadata *metadata, uint32_t row)
{
    const char *name = row_string(metadata, (struct row){FIELD, row}, FIELD_NAME);

    return name ? name : "";
}

uint32_t metadata_method_named(const struct metadata *metadata, uint32_t type_row, const char *name)
{
    uint32_t row = row_cell(metadata, (struct row){TYPE_DEF, type_row}, TYPE_METHODS);
    uint32_t end = end_of_members(metadata, type_row, TYPE_METHODS, METHOD_DEF);

    for (; row && row < end; row++) {
        if (!strcmp(metadata_member_name(metadata, TOKEN_METHOD_DEF | row), name))
            return TOKEN_METHOD_DEF | row;
    }
    return 0;
}

const char *metadata_member_name(const struct metadata *metadata, uint32_t token)
{
    struct row method = row_of_method(metadata, token);
    const char *name =
        row_string(metadata, method, method.table == METHOD_DEF ? METHOD_NAME : MEMBER_NAME);

    return method.number && name ? name : "";
}

char *metadata_method_name(const struct metadata *metadata, uint32_t token)
{
    unsigned failures = metadata->copy->failures;
    g_autofree char *type =
        row_type_name(metadata, row_of_owner(metadata, row_of_method(metadata, token)));
    const char *name = metadata_member_name(metadata, token);

    if (!type || !*name || metadata->copy->failures != failures)
        return NULL;
    return name_of_method(type, name);
}

/* Its type's first field is its state, and the second tells. An async iterator counts as async. */
enum method_form metadata_owner_form(const struct metadata *metadata, uint32_t token)
{
    struct row method = row_of_method(metadata, token);

    if (method.table != METHOD_DEF)
        return FORM_UNKNOWN;

    struct row second = {FIELD,
                         row_cell(metadata, row_of_owner(metadata, method), TYPE_FIELDS) + 1};
    const char *name = row_string(metadata, second, FIELD_NAME);

    if (!g_strcmp0(name, "<>t__builder"))
        return FORM_ASYNC;
    return g_strcmp0(name, "<>2__current") != 0 ? FORM_UNKNOWN : FORM_ITERATOR;
}

enum method_form metadata_method_form(const struct metadata *metadata, uint32_t token)
{
    return strcmp(metadata_member_name(metadata, token), "MoveNext")
               ? FORM_UNKNOWN
               : metadata_owner_form(metadata, token);
}
