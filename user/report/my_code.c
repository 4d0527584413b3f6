#include "my_code.h"

#include "name_match.h"
#include "printable.h"
#include "rows.h"

struct my_pattern {
    GPatternSpec *specs[3]; /* the name itself, and whatever is inside it */
    bool has_matched;
};

struct my_code {
    GArray *patterns;
};

enum code_kind code_kind_of(const char *name)
{
    if (g_str_has_suffix(name, "_[k]") || !strcmp(name, NAME_KERNEL))
        return CODE_KERNEL;
    if (name[0] == '[')
        return CODE_PLACEHOLDER;
    if (!strchr(name, '.') || strstr(name, "::") || strstr(name, "+0x") || name[0] == '(')
        return CODE_NATIVE;
    return strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") || !g_str_is_ascii(name) ? CODE_MANAGED
                                                                                : CODE_NATIVE;
}

/* `words` end with NULL. The name must end after one of them, or go on with one of `ends`. */
static bool begins_with_word(const char *name, const char *const *words, const char *ends)
{
    for (; *words; words++) {
        if ((*name | 0x20) == (**words | 0x20) && /* far quicker than the rest */
            !g_ascii_strncasecmp(name, *words, strlen(*words)) &&
            strchr(ends, name[strlen(*words)]))
            return true;
    }
    return false;
}

// clang-format off
static const char *const runtime_libraries[] = {
    "dotnet", "libcoreclr", "libclrjit", "libclrgc", "libclrgcexp", "libcoreclrtraceptprovider",
    "libhostfxr", "libhostpolicy", "libSystem", "mono", "libmono", "libmonosgen",
    "libMonoPosixHelper", NULL};

static const char *const system_libraries[] = {
    "ld", "libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libresolv", "libnss",
    "libgcc", "libstdc++", "libc++", "libc++abi", "libunwind", "libz", "libssl", "libcrypto",
    "libicuuc", "libicui18n", "linux-vdso", "[vdso]", NULL};

/* Each is an assembly or a namespace, with all below it. */
static const char *const framework[] = {
    "System", "mscorlib", "netstandard", "Mono", "I18N", "WindowsBase", "Microsoft.AspNetCore",
    "Microsoft.Extensions", "Microsoft.CSharp", "Microsoft.VisualBasic", "Microsoft.Win32",
    "Microsoft.Net.Http.Headers", "Microsoft.JSInterop", NULL};

/* The class library's other types, and methods that have no source. */
static const char *const framework_types[] = {
    "Internal.Runtime", "Internal.Cryptography", "Internal.Win32", "Interop", "DynamicMethod",
    NULL};
// clang-format on

bool library_is_of_runtime(const char *name)
{
    return begins_with_word(name, runtime_libraries, ".-+");
}

bool library_is_of_system(const char *name)
{
    return begins_with_word(name, system_libraries, ".-_+") || library_is_of_runtime(name);
}

bool assembly_is_of_framework(const char *file)
{
    return begins_with_word(file, framework, ".");
}

bool method_is_of_framework(const char *name)
{
    return begins_with_word(name, framework, ".") || begins_with_word(name, framework_types, ".+");
}

/* The caller frees the result. */
static char *folded_stem(const char *file)
{
    char *stem = name_folded(file);

    if (g_str_has_suffix(stem, ".dll") || g_str_has_suffix(stem, ".exe"))
        *strrchr(stem, '.') = '\0';
    else if (g_str_has_suffix(stem, "."))
        stem[strlen(stem) - 1] = '\0';
    return stem;
}

struct my_code *my_code_new(Arena *arena, const GPtrArray *patterns)
{
    static const char *const afters[] = {"", ".*", "+*"};

    if (!patterns || !patterns->len)
        return NULL;

    struct my_code code = {ARENA_ROWS(arena, my_pattern)};

    for (guint i = 0; i < patterns->len; i++) {
        g_autofree char *clean = printable(patterns->pdata[i]), *stem = folded_stem(clean);
        struct my_pattern pattern = {0};

        for (size_t a = 0; a < G_N_ELEMENTS(afters); a++) {
            g_autofree char *whole = g_strconcat(stem, afters[a], NULL);

            pattern.specs[a] = ARENA_KEEP(arena, g_pattern_spec_new(whole), g_pattern_spec_free);
        }
        g_array_append_val(code.patterns, pattern);
    }
    return ARENA_COPY(arena, code);
}

/* Every pattern is asked, so that it is known which of them match nothing. */
static bool has(struct my_code *code, const char *folded)
{
    bool is_mine = false;

    FOR_EACH_ROW (struct my_pattern, pattern, code->patterns) {
        for (size_t i = 0; i < G_N_ELEMENTS(pattern->specs); i++) {
            if (g_pattern_spec_match_string(pattern->specs[i], folded))
                is_mine = pattern->has_matched = true;
        }
    }
    return is_mine;
}

bool my_code_has_module(struct my_code *code, const char *file)
{
    g_autofree char *stem = folded_stem(file);

    return has(code, stem);
}

bool my_code_has_method(struct my_code *code, const char *name)
{
    g_autofree char *folded = name_folded(name);

    return has(code, folded);
}

bool my_code_has_matched(const struct my_code *code, guint pattern)
{
    return g_array_index(code->patterns, struct my_pattern, pattern).has_matched;
}
