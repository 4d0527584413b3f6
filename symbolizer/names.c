#include "names.h"

#include <string.h>

#define MAX_ARITY 64
#define MAX_RANK 32
#define MAX_METADATA_NAME_BYTES (1U << 20)
#define KEPT_HEAD_BYTES 3072
#define KEPT_TAIL_BYTES 960
#define HASH_DIGITS 16
#define MAX_CHARACTER_BYTES 4

/* The start of the UTF-8 character that holds `byte`. */
static const char *character_at(const char *byte)
{
    for (int i = 1; i < MAX_CHARACTER_BYTES && (*byte & 0xc0) == 0x80; i++)
        byte--;
    return byte;
}

char *name_fit(char *name)
{
    size_t length = name ? strlen(name) : 0;

    if (length <= MAX_FITTED_NAME_BYTES)
        return name;

    g_autofree char *whole = name;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

    return g_strdup_printf("%.*s" NAME_CUT "#%.*s" NAME_CUT "%s",
                           (int)(character_at(whole + KEPT_HEAD_BYTES) - whole), whole, HASH_DIGITS,
                           hash, character_at(whole + length - KEPT_TAIL_BYTES));
}

/* If `text` starts with a backtick and a number that end a type's name, returns the number and
 * moves `text` past it. Otherwise returns 0. */
static unsigned take_arity(const char **text)
{
    char *end = NULL;

    if ((*text)[0] != '`' || !g_ascii_isdigit((*text)[1]))
        return 0;

    guint64 arity = g_ascii_strtoull(*text + 1, &end, 10);

    if (!arity || arity > MAX_ARITY || (*end && *end != '+'))
        return 0;
    *text = end;
    return (unsigned)arity;
}

static void append_arguments(GString *name, const GPtrArray *arguments, unsigned first,
                             unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        g_string_append_c(name, i == first ? '<' : ',');
        if (arguments && i < arguments->len)
            g_string_append(name, arguments->pdata[i]);
        else if (first == 0 && count == 1)
            g_string_append_c(name, 'T');
        else
            g_string_append_printf(name, "T%u", i + 1);
    }
    if (count)
        g_string_append_c(name, '>');
}

char *name_of_type(const char *metadata_name, const GPtrArray *arguments)
{
    GString *name = g_string_new(NULL);
    unsigned used = 0;

    for (const char *text = metadata_name; *text;) {
        unsigned arity = take_arity(&text);

        if (!arity)
            g_string_append_c(name, *text++);
        append_arguments(name, arguments, used, arity);
        used += arity;
    }
    /* The backtick is a convention, which some compilers do not follow. */
    if (arguments && used < arguments->len)
        append_arguments(name, arguments, used, arguments->len - used);
    return g_string_free(name, false);
}

char *name_of_method(const char *metadata_type_name, const char *method)
{
    g_autofree char *type = name_of_type(metadata_type_name, NULL);

    return g_strconcat(type, ".", method, NULL);
}

const char *name_of_member(const char *method)
{
    const char *dot = strrchr(method, '.');

    return dot && dot != method ? dot + 1 : method;
}

char *name_of_dynamic_method(const char *method)
{
    return name_of_method("DynamicMethod", method);
}

bool name_prepend_type(GString *name, const char *name_space, const char *type)
{
    if (!name_space || !type || !*type || name->len > MAX_METADATA_NAME_BYTES)
        return false;
    if (name->len)
        g_string_prepend_c(name, '+');
    g_string_prepend(name, type);
    if (*name_space)
        g_string_prepend(g_string_prepend_c(name, '.'), name_space);
    return true;
}

void name_append_rank(GString *name, unsigned rank)
{
    g_string_append_c(name, '[');
    for (unsigned i = 1; i < MIN(rank, MAX_RANK); i++)
        g_string_append_c(name, ',');
    g_string_append_c(name, ']');
}

const char *name_of_element_type(unsigned element_type)
{
    static const char *const names[] = {
        [0x01] = "System.Void",   [0x02] = "System.Boolean", [0x03] = "System.Char",
        [0x04] = "System.SByte",  [0x05] = "System.Byte",    [0x06] = "System.Int16",
        [0x07] = "System.UInt16", [0x08] = "System.Int32",   [0x09] = "System.UInt32",
        [0x0a] = "System.Int64",  [0x0b] = "System.UInt64",  [0x0c] = "System.Single",
        [0x0d] = "System.Double", [0x0e] = "System.String",  [0x16] = "System.TypedReference",
        [0x18] = "System.IntPtr", [0x19] = "System.UIntPtr", [0x1c] = "System.Object",
    };

    return element_type < G_N_ELEMENTS(names) ? names[element_type] : NULL;
}

bool name_has_prefix_in(const char *name, const char *const *prefixes)
{
    while (name && *prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return name && *prefixes;
}

bool name_is_frameworks(const char *name)
{
    static const char *const prefixes[] = {"System.", "Microsoft.", "Mono.", "mscorlib.", NULL};

    return name_has_prefix_in(name, prefixes);
}

char *name_of_field(const char *field)
{
    const char *end = field[0] == '<' ? strstr(field, ">k__BackingField") : NULL;

    return end ? g_strndup(field + 1, (size_t)(end - field - 1)) : g_strdup(field);
}
