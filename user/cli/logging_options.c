#include "logging_options.h"

#include "heap/control_file.h"
#include "nearest.h"
#include "values.h"

#include <allocbpf/error.h>
#include <inttypes.h>

#define PROFILER "logging"
#define DEFAULT_OUTPUT "profiler-log.prof"
#define DEFAULT_WRITE_BYTES "1024"
#define RING_BYTES_OF_AN_ITEM 800 /* so that its default of 10,000 gives ours */

enum key {
    OUTPUT,
    JIT,
    ALLOCATIONS,
    CALLS,
    STATISTICAL,
    UNREACHABLE,
    HEAP_SNAPSHOT,
    GC_COMMANDS,
    GC_DUMPS,
    THREAD_EVENTS,
    THREAD_SAMPLES,
    WRITE_BYTES,
    KEY_COUNT
};

#define NAMES_OF_A_KEY 3

static const struct logging_option {
    const char *names[NAMES_OF_A_KEY];
    const char *value; /* what it takes, or NULL */
    const char *ours;  /* where that is one word, which the value follows */
} known[KEY_COUNT] = {
    [OUTPUT] = {{"output", "out", "o"}, "FILE", "--output=mprof:"},
    [JIT] = {{"jit", "j"}, NULL, "--jit"},
    [ALLOCATIONS] = {{"allocations", "alloc", "a"}, NULL, "--exact"},
    [CALLS] = {{"enter-leave", "calls", "c"}, NULL, "--calls=*"},
    [STATISTICAL] = {{"statistical", "stat", "s"}, NULL, "--stat"},
    [UNREACHABLE] = {{"unreachable", "free", "f"}, NULL, "--exact"},
    [HEAP_SNAPSHOT] = {{"heap-shot", "heap", "h"}, NULL, "--exact"},
    [GC_COMMANDS] = {{"gc-commands", "gc-c", "gcc"}, "FILE"},
    [GC_DUMPS] = {{"gc-dumps", "gc-d", "gcd"}, "N"},
    [THREAD_EVENTS] = {{"per-thread-buffer-size", "tbs"}, "N"},
    [THREAD_SAMPLES] = {{"statistical-thread-buffer-size", "sbs"}, "N"},
    [WRITE_BYTES] = {{"write-buffer-size", "wbs"}, "N", "--write-buffer="},
};

static bool find_key(const char *name, enum key *key, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (*key = 0; *key < KEY_COUNT; ++*key) {
        for (size_t i = 0; i < NAMES_OF_A_KEY && known[*key].names[i]; i++) {
            if (!g_ascii_strcasecmp(name, known[*key].names[i]))
                return true;
            g_ptr_array_add(names, (char *)known[*key].names[i]);
        }
    }
    g_ptr_array_add(names, NULL);
    fail(error, ERROR_USAGE, "--profile=" PROFILER " has no option '%s'. The nearest is '%s'.",
         name, nearest_name(name, (const char *const *)names->pdata, NULL));
    return false;
}

/* `values` gets "" for an option that takes none. */
static bool read_option(const char *option, char **values, GError **error)
{
    g_auto(GStrv) pair = g_strsplit(option, "=", 2);
    const char *name = g_strstrip(pair[0]), *value = pair[1] ? g_strstrip(pair[1]) : "";
    enum key key;

    if (!find_key(name, &key, error))
        return false;
    if (known[key].value && !*value)
        return fail(error, ERROR_USAGE, "--profile's %s needs a value: %s=%s.", name, name,
                    known[key].value);
    /* The number after `s` was a depth, and our samples have whole stacks. */
    if (!known[key].value && value[key == STATISTICAL ? strspn(value, "0123456789") : 0])
        return fail(error, ERROR_USAGE, "--profile's %s takes no value, so leave out '=%s'.", name,
                    value);
    g_free(values[key]);
    values[key] = g_strdup(known[key].value ? value : "");
    return true;
}

/* The counter says which full collections are dumped, for f as for h. */
static bool add_dumps(char *const *values, GPtrArray *words, const char **remark, GError **error)
{
    const char *dumps = values[GC_DUMPS] ? values[GC_DUMPS] : "0";
    bool is_asked = values[UNREACHABLE] || values[HEAP_SNAPSHOT];
    int64_t counter = 0;

    if (!control_text_parse(dumps, strlen(dumps), &counter))
        return fail(
            error, ERROR_USAGE,
            "--profile's gc-dumps takes a whole number, or -1 for every full collection, not '%s'.",
            dumps);
    if (is_asked != (counter || values[GC_COMMANDS]))
        *remark = is_asked
                      ? "nothing of the heap is dumped while gc-dumps is 0. Add gcd=N, or gcd=-1 "
                        "for every full collection."
                      : "gc-dumps and gc-commands do nothing without heap-shot or unreachable.";
    if (!is_asked || (!counter && !values[GC_COMMANDS]))
        return true;
    g_ptr_array_add(words, g_strdup("--lifetime"));
    g_ptr_array_add(words, g_strconcat("--gc-dumps=", dumps, NULL));
    if (values[GC_COMMANDS])
        g_ptr_array_add(words, g_strconcat("--gc-commands=", values[GC_COMMANDS], NULL));
    return true;
}

/* All threads' events and samples wait in one ring. */
static bool add_sizes(char *const *values, GPtrArray *words, GError **error)
{
    uint64_t most_items = 0;

    for (enum key key = THREAD_EVENTS; key <= WRITE_BYTES; key++) {
        g_autofree char *option = g_strconcat("--profile's ", known[key].names[0], NULL);
        int number = 0;

        if (values[key] && !parse_positive(option, values[key], &number, error))
            return false;
        most_items = key == WRITE_BYTES ? most_items : MAX(most_items, (uint64_t)number);
    }
    if (most_items)
        g_ptr_array_add(
            words, g_strdup_printf("--ring-size=%" PRIu64, CLAMP(most_items * RING_BYTES_OF_AN_ITEM,
                                                                 MIN_RING_BYTES, MAX_RING_BYTES)));
    return true;
}

bool logging_options_translate(const char *text, GPtrArray *words, const char **remark,
                               GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);
    g_auto(GStrv) parts = g_strsplit(trimmed, ":", 2);
    g_auto(GStrv) options = g_strsplit(parts[0] && parts[1] ? parts[1] : "", ",", -1);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);

    if (!parts[0] || g_ascii_strcasecmp(g_strstrip(parts[0]), PROFILER))
        return fail(error, ERROR_USAGE,
                    "--profile takes " PROFILER ":OPTION,..., such as " PROFILER ":c,a, not '%s'.",
                    trimmed);
    g_ptr_array_set_size(all, KEY_COUNT);

    char **values = (char **)all->pdata;

    values[OUTPUT] = g_strdup(DEFAULT_OUTPUT);
    values[WRITE_BYTES] = g_strdup(DEFAULT_WRITE_BYTES);
    for (char **option = options; *option; option++) {
        if (*g_strstrip(*option) && !read_option(*option, values, error))
            return false;
    }
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (values[key] && known[key].ours)
            g_ptr_array_add(words, g_strconcat(known[key].ours, values[key], NULL));
    }
    return add_dumps(values, words, remark, error) && add_sizes(values, words, error);
}
