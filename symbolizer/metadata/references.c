#include "references.h"

#include "members.h"
#include "names.h"
#include "signatures.h"

#define MAX_ROWS_SEARCHED 65536
#define MAX_ATTRIBUTES 16 /* of a parameter */
#define IS_VIRTUAL 0x40
#define PARAM_AS_ATTRIBUTE_OWNER(row) ((row) << 5 | 4)

static const char *assembly_of(const struct metadata *metadata, struct row type)
{
    for (int depth = 0; type.table == TYPE_REF && depth < MAX_TYPE_NESTING; depth++)
        type = row_link(metadata, type, TYPE_SCOPE);
    return type.table == ASSEMBLY_REF ? row_string(metadata, type, REFERENCE_NAME) : NULL;
}

struct method_reference metadata_reference(const struct metadata *metadata, uint32_t token)
{
    struct row method = row_of_method(metadata, token);

    if (method.table == METHOD_DEF)
        return (struct method_reference){TOKEN_METHOD_DEF | method.number};

    struct row type = row_of_open_type(metadata, row_of_owner(metadata, method));

    return (struct method_reference){0, row_type_name(metadata, type), assembly_of(metadata, type)};
}

/* A nested type goes with the one around it. */
const char *metadata_forwarded_to(const struct metadata *metadata, const char *type)
{
    g_autofree char *space = g_strndup(type, strcspn(type, "+"));
    char *dot = strrchr(space, '.');
    uint32_t count = MIN(metadata->tables[EXPORTED_TYPE].count, MAX_ROWS_SEARCHED);

    if (!dot)
        return NULL;
    *dot = '\0';
    for (struct row row = {EXPORTED_TYPE, 1}; row.number <= count; row.number++) {
        if (!g_strcmp0(row_string(metadata, row, EXPORTED_NAME), dot + 1) &&
            !g_strcmp0(row_string(metadata, row, EXPORTED_NAMESPACE), space))
            return assembly_of(metadata, row_link(metadata, row, EXPORTED_HOME));
    }
    return NULL;
}

/* A row owns those of `table` from its `column` up to the next row's. */
static uint32_t end_of_run(const struct metadata *metadata, struct row owner, int column,
                           enum column table)
{
    owner.number++;
    return row_exists(metadata, owner) ? row_cell(metadata, owner, column)
                                       : metadata->tables[table].count + 1;
}

/* The next of a type's methods that has the name, after the token `after` or from its first. */
static uint32_t next_named(const struct metadata *metadata, struct row type, const char *name,
                           uint32_t after)
{
    uint32_t first = row_cell(metadata, type, TYPE_METHODS) & TOKEN_ROW_MASK;
    uint32_t end =
        MIN(end_of_run(metadata, type, TYPE_METHODS, METHOD_DEF), first + MAX_ROWS_SEARCHED);

    for (uint32_t row = after ? (after & TOKEN_ROW_MASK) + 1 : first;
         row < MIN(end, TOKEN_ROW_MASK); row++) {
        if (!strcmp(metadata_member_name(metadata, TOKEN_METHOD_DEF | row), name))
            return TOKEN_METHOD_DEF | row;
    }
    return 0;
}

uint32_t metadata_find_method(const struct metadata *home, uint32_t type_row,
                              const struct metadata *from, uint32_t token)
{
    const char *name = metadata_member_name(from, token);
    uint32_t parameters = signature_parameter_count(from, token), found = 0;
    g_autofree char *wanted = signature_key(from, token);

    while (wanted && (found = next_named(home, (struct row){TYPE_DEF, type_row}, name, found))) {
        g_autofree char *key = signature_parameter_count(home, found) == parameters
                                   ? signature_key(home, found)
                                   : NULL;

        if (!g_strcmp0(key, wanted))
            break;
    }
    return found;
}

uint32_t metadata_sibling_named(const struct metadata *metadata, uint32_t token, const char *name)
{
    return next_named(metadata, row_of_owner(metadata, row_of_method(metadata, token)), name, 0);
}

bool metadata_is_virtual(const struct metadata *metadata, uint32_t token)
{
    return row_cell(metadata, row_of_token(token), METHOD_FLAGS) & IS_VIRTUAL;
}

bool metadata_takes_params(const struct metadata *metadata, uint32_t token)
{
    struct row method = row_of_token(token);
    uint32_t last = end_of_run(metadata, method, METHOD_PARAMETERS, PARAM) - 1;
    uint32_t owner = PARAM_AS_ATTRIBUTE_OWNER(last);
    struct row attribute = tables_last_up_to(metadata, CUSTOM_ATTRIBUTE, ATTRIBUTE_OWNER, owner);

    if (last < row_cell(metadata, method, METHOD_PARAMETERS))
        return false;
    for (int i = 0; i < MAX_ATTRIBUTES && row_cell(metadata, attribute, ATTRIBUTE_OWNER) == owner;
         i++, attribute.number--) {
        struct row constructor = row_link(metadata, attribute, ATTRIBUTE_CONSTRUCTOR);
        g_autofree char *type = row_type_name(metadata, row_of_owner(metadata, constructor));

        if (!g_strcmp0(type, "System.ParamArrayAttribute"))
            return true;
    }
    return false;
}
