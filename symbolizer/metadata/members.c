#include "members.h"

#include "names.h"

#define ELEMENT_TYPE_GENERIC_INSTANCE 0x15

struct row row_of_open_type(const struct metadata *metadata, struct row type)
{
    if (type.table != TYPE_SPEC)
        return type;

    struct cursor blob = row_blob(metadata, type, 0);

    if (cursor_uint(&blob, 1) != ELEMENT_TYPE_GENERIC_INSTANCE)
        return (struct row){MODULE, 0};
    cursor_take(&blob, 1); /* class or value type */
    return tables_decode_index(TYPE_DEF_OR_REF, cursor_packed(&blob));
}

static struct row outer_type_of(const struct metadata *metadata, struct row type)
{
    if (type.table == TYPE_REF)
        return row_link(metadata, type, TYPE_SCOPE);

    struct row nesting = tables_last_up_to(metadata, NESTED_CLASS, NESTED_INNER, type.number);
    bool is_nested = row_cell(metadata, nesting, NESTED_INNER) == type.number;

    return (struct row){TYPE_DEF, is_nested ? row_cell(metadata, nesting, NESTED_OUTER) : 0};
}

char *row_type_name(const struct metadata *metadata, struct row type)
{
    g_autoptr(GString) name = g_string_new(NULL);

    type = row_of_open_type(metadata, type);
    for (int depth = 0;
         row_exists(metadata, type) && (type.table == TYPE_DEF || type.table == TYPE_REF);
         type = outer_type_of(metadata, type), depth++) {
        if (depth == MAX_TYPE_NESTING ||
            !name_prepend_type(name, row_string(metadata, type, TYPE_NAMESPACE),
                               row_string(metadata, type, TYPE_NAME)))
            return NULL;
    }
    return name->len ? g_strdup(name->str) : NULL;
}

/* A type owns a run of methods: by their rows, or in unoptimised metadata by the table that orders
 * them. */
struct row row_of_owner(const struct metadata *metadata, struct row method)
{
    struct row place = {METHOD_PTR, metadata->tables[METHOD_PTR].count};

    if (method.table != METHOD_DEF)
        return method.table == MEMBER_REF ? row_link(metadata, method, MEMBER_OWNER)
                                          : (struct row){0};
    while (place.number && row_cell(metadata, place, 0) != method.number)
        place.number--;
    return tables_last_up_to(metadata, TYPE_DEF, TYPE_METHODS,
                             place.number ? place.number : method.number);
}

struct row row_of_method(const struct metadata *metadata, uint32_t token)
{
    struct row method = row_of_token(token);

    if (method.table == METHOD_SPEC)
        method = row_link(metadata, method, SPEC_METHOD);
    return row_exists(metadata, method) &&
                   (method.table == METHOD_DEF || method.table == MEMBER_REF)
               ? method
               : (struct row){0};
}
