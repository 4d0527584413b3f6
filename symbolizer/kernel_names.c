#include "kernel_names.h"

#include "binary/elf_image.h"

#include <allocbpf/units.h>

/* The list has no sizes, and lacks the code that was loaded after it was read. */
#define MAX_FUNCTION_BYTES (64 * KIB)
#define MAX_LINE_BYTES 1024

struct kernel_function {
    struct code_range range;
    const char *name;
};

struct kernel_names {
    GArray *functions;
    GStringChunk *texts;
};

/* A line is "ADDRESS TYPE NAME", and a module's has a tab and its name after that. */
static void add_line(struct kernel_names *names, char *line)
{
    char *rest = NULL;
    struct kernel_function function = {{strtoull(line, &rest, 16), MAX_FUNCTION_BYTES}};

    /* Each function has a symbol for the padding before it. */
    if (!function.range.start || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
        g_str_has_prefix(rest + 3, "__pfx_"))
        return;
    function.name =
        g_string_chunk_insert_len(names->texts, rest + 3, (gssize)strcspn(rest + 3, "\t\n"));
    g_array_append_val(names->functions, function);
}

struct kernel_names *kernel_names_read(FILE *file)
{
    struct kernel_names *names = g_new0(struct kernel_names, 1);
    char line[MAX_LINE_BYTES];

    names->functions = g_array_new(false, false, sizeof(struct kernel_function));
    names->texts = g_string_chunk_new(64 * KIB);
    while (file && fgets(line, sizeof(line), file))
        add_line(names, line);
    code_ranges_sort(names->functions);
    return names;
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    g_string_chunk_free(names->texts);
    g_array_unref(names->functions);
    g_free(names);
}

const char *kernel_name_at(const struct kernel_names *names, uint64_t address)
{
    const struct kernel_function *function = code_ranges_find(names->functions, address);

    return function ? function->name : NULL;
}
