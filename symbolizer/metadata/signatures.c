#include "signatures.h"

#include "members.h"
#include "names.h"

#define MAX_STEPS 256 /* in one text. They bound its depth too */
#define IS_GENERIC 0x10

enum element_type {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_VARIABLE = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_INSTANCE = 0x15,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_VARIABLE = 0x1e,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
};

enum style {
    STYLE_PATTERN,
    STYLE_SOURCE,
    STYLE_KEY,
};

struct speller {
    const struct metadata *metadata;
    enum style style;
    const struct generic_scope *scope; /* for a pattern */
    struct row method;                 /* whose variables have names in the source */
    int *steps_left;                   /* below 0 after any failure */
};

static void take_type(const struct speller *speller, struct cursor *blob, GString *text);

static bool goes_on(const struct speller *speller, bool makes_sense)
{
    *speller->steps_left = makes_sense ? *speller->steps_left - 1 : -1;
    return *speller->steps_left >= 0;
}

static const char *keyword_of(unsigned element)
{
    static const char *const keywords[] = {
        [0x01] = "void", "bool",   "char",          "sbyte", "byte",           "short",
        "ushort",        "int",    "uint",          "long",  "ulong",          "float",
        "double",        "string", [0x18] = "nint", "nuint", [0x1c] = "object"};

    return element < G_N_ELEMENTS(keywords) ? keywords[element] : NULL;
}

static void append_row(const struct speller *speller, struct row type, const GPtrArray *arguments,
                       GString *text)
{
    if (type.table == TYPE_SPEC) {
        struct cursor blob = row_blob(speller->metadata, type, 0);

        take_type(speller, &blob, text);
        return;
    }

    g_autofree char *whole = row_type_name(speller->metadata, type);
    const char *dot = whole && speller->style == STYLE_SOURCE ? strrchr(whole, '.') : NULL;
    g_autofree char *name = whole ? name_of_type(dot ? dot + 1 : whole, arguments) : NULL;

    if (goes_on(speller, name && strlen(name) < MAX_FITTED_NAME_BYTES))
        g_string_append(text, name);
}

static struct row take_row(struct cursor *blob)
{
    return tables_decode_index(TYPE_DEF_OR_REF, cursor_packed(blob));
}

/* A count and that many types. */
static GPtrArray *take_types(const struct speller *speller, struct cursor *blob, uint32_t count)
{
    GPtrArray *types = g_ptr_array_new_with_free_func(g_free);

    while (count-- && goes_on(speller, true)) {
        GString *type = g_string_new(NULL);

        take_type(speller, blob, type);
        g_ptr_array_add(types, g_string_free(type, false));
    }
    return types;
}

/* The result, and then the parameters. */
static GPtrArray *take_method(const struct speller *speller, struct cursor *blob,
                              uint32_t *generic_count)
{
    *generic_count = cursor_uint(blob, 1) & IS_GENERIC ? cursor_packed(blob) : 0;
    return take_types(speller, blob, cursor_packed(blob) + 1);
}

/* The arguments of the call that made the scope, or of its type, from their count on. */
static struct cursor arguments_of(const struct generic_scope *scope, bool is_of_method)
{
    struct row call = row_of_token(scope->call);
    struct row owner = row_of_owner(scope->metadata, row_of_method(scope->metadata, scope->call));
    struct cursor blob = {.failed = true};

    if (is_of_method && call.table == METHOD_SPEC)
        blob = row_blob(scope->metadata, call, SPEC_ARGUMENTS);
    else if (!is_of_method && owner.table == TYPE_SPEC)
        blob = row_blob(scope->metadata, owner, 0);
    if (cursor_uint(&blob, 1) == ELEMENT_INSTANCE) {
        cursor_take(&blob, 1);
        take_row(&blob);
    }
    return blob;
}

static void append_argument(const struct speller *speller, bool is_of_method, uint32_t number,
                            GString *text)
{
    const struct generic_scope *scope = speller->scope;
    struct cursor blob = scope ? arguments_of(scope, is_of_method) : (struct cursor){0};

    if (!scope || number >= cursor_packed(&blob)) {
        g_string_append_c(text, '*');
        return;
    }

    const struct speller outer = {scope->metadata, STYLE_PATTERN, scope->outer,
                                  .steps_left = speller->steps_left};

    g_ptr_array_unref(take_types(&outer, &blob, number));
    take_type(&outer, &blob, text);
}

/* They are sorted by their owner, and then by their number. */
static const char *variable_name(const struct speller *speller, bool is_of_method, uint32_t number)
{
    const struct metadata *metadata = speller->metadata;
    uint32_t owner = is_of_method ? speller->method.number << 1 | 1
                                  : row_of_owner(metadata, speller->method).number << 1;
    struct row variable = tables_last_up_to(metadata, GENERIC_PARAM, GENERIC_OWNER, owner - 1);

    variable.number += 1 + number;
    return row_cell(metadata, variable, GENERIC_OWNER) == owner
               ? row_string(metadata, variable, GENERIC_NAME)
               : NULL;
}

static void append_variable(const struct speller *speller, bool is_of_method, uint32_t number,
                            GString *text)
{
    const char *name =
        speller->style == STYLE_SOURCE ? variable_name(speller, is_of_method, number) : NULL;

    if (speller->style == STYLE_PATTERN)
        append_argument(speller, is_of_method, number, text);
    else if (name)
        g_string_append_printf(text, "%.*s", MAX_FITTED_NAME_BYTES, name);
    else
        g_string_append_printf(text, "%s%u", is_of_method ? "!!" : "!", number);
}

static void take_instance(const struct speller *speller, struct cursor *blob, GString *text)
{
    cursor_take(blob, 1); /* class or value type */

    struct row type = take_row(blob);
    g_autoptr(GPtrArray) arguments = take_types(speller, blob, cursor_packed(blob));

    append_row(speller, type, arguments, text);
}

static void take_array(const struct speller *speller, struct cursor *blob, GString *text)
{
    take_type(speller, blob, text);
    name_append_rank(text, cursor_packed(blob));
    for (int list = 0; list < 2; list++) { /* sizes, and lower bounds */
        for (uint32_t left = cursor_packed(blob); left && goes_on(speller, true); left--)
            cursor_packed(blob);
    }
}

static void take_type(const struct speller *speller, struct cursor *blob, GString *text)
{
    unsigned element = (unsigned)cursor_uint(blob, 1);
    const char *name = speller->style == STYLE_SOURCE ? keyword_of(element) : NULL;

    if (!goes_on(speller, !blob->failed))
        return;
    switch (element) {
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        append_row(speller, take_row(blob), NULL, text);
        break;
    case ELEMENT_TYPE_VARIABLE:
    case ELEMENT_METHOD_VARIABLE:
        append_variable(speller, element == ELEMENT_METHOD_VARIABLE, cursor_packed(blob), text);
        break;
    case ELEMENT_INSTANCE:
        take_instance(speller, blob, text);
        break;
    case ELEMENT_ARRAY:
        take_array(speller, blob, text);
        break;
    case ELEMENT_VECTOR:
    case ELEMENT_POINTER:
        take_type(speller, blob, text);
        g_string_append(text, element == ELEMENT_VECTOR ? "[]" : "*");
        break;
    case ELEMENT_REFERENCE:
        take_type(speller, blob, g_string_append(text, "ref "));
        break;
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        take_row(blob);
        take_type(speller, blob, text);
        break;
    case ELEMENT_FUNCTION_POINTER:
        g_ptr_array_unref(take_method(speller, blob, &(uint32_t){0}));
        g_string_append(text, "delegate*");
        break;
    default:
        name = name ? name : name_of_element_type(element);
        if (goes_on(speller, name))
            g_string_append(text, name);
    }
}

static char *finish(const struct speller *speller, GString *text)
{
    return g_string_free(text, *speller->steps_left < 0);
}

char *signature_type_pattern(const struct metadata *metadata, uint32_t token,
                             const struct generic_scope *scope)
{
    const struct speller speller = {metadata, STYLE_PATTERN, scope,
                                    .steps_left = &(int){MAX_STEPS}};
    struct row method = row_of_method(metadata, token);
    GString *text = g_string_new(NULL);

    append_row(&speller, method.number ? row_of_owner(metadata, method) : row_of_token(token), NULL,
               text);
    return finish(&speller, text);
}

static struct cursor blob_of(const struct metadata *metadata, struct row method)
{
    return row_blob(metadata, method,
                    method.table == METHOD_DEF ? METHOD_SIGNATURE : MEMBER_SIGNATURE);
}

static char *spell_method(const struct metadata *metadata, uint32_t token, enum style style)
{
    const struct speller speller = {metadata, style, NULL, row_of_method(metadata, token),
                                    &(int){MAX_STEPS}};
    struct cursor blob = blob_of(metadata, speller.method);
    uint32_t generic_count = 0;
    g_autoptr(GPtrArray) types = take_method(&speller, &blob, &generic_count);
    GString *text = g_string_new(NULL);

    if (style == STYLE_KEY && types->len)
        g_string_printf(text, "%u %s", generic_count, (const char *)types->pdata[0]);
    g_string_append_c(text, '(');
    for (guint i = 1; i < types->len; i++)
        g_string_append(g_string_append(text, i > 1 ? ", " : ""), types->pdata[i]);
    return name_fit(finish(&speller, g_string_append_c(text, ')')));
}

char *signature_of_method(const struct metadata *metadata, uint32_t token)
{
    return spell_method(metadata, token, STYLE_SOURCE);
}

char *signature_key(const struct metadata *metadata, uint32_t token)
{
    return spell_method(metadata, token, STYLE_KEY);
}

uint32_t signature_parameter_count(const struct metadata *metadata, uint32_t token)
{
    struct cursor blob = blob_of(metadata, row_of_method(metadata, token));

    if (cursor_uint(&blob, 1) & IS_GENERIC)
        cursor_packed(&blob);
    return cursor_packed(&blob);
}
