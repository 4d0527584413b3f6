#include "mark_overhead.h"

#define MAX_THREADS 65536

enum maker {
    MAKER_UNKNOWN,
    MAKER_PROGRAM,
    MAKER_LIBRARY,
    MAKER_TEST_FRAMEWORK,
    MAKER_TRUNCATED, /* the stack ends in the class library, as while the thread is being suspended
                      */
};

/* Only while its last objects are the library's, or may be. */
struct call {
    uint64_t activity;       /* at the first of them */
    struct object truncated; /* it waits for whatever comes next. Its size is 0 if there is none */
};

struct mark_overhead {
    struct windows *windows;
    const struct catalog *catalog;
    const char *prefix;
    bool has_tests;
    GByteArray *makers; /* enum maker, by stack */
    GHashTable *calls;  /* thread -> struct call */
};

/* Each ends with NULL. */
static const char *const test_frameworks[] = {"Xunit.",
                                              "NUnit.",
                                              "Microsoft.VisualStudio.Test",
                                              "Microsoft.TestPlatform.",
                                              "Microsoft.Testing.",
                                              "MSTest.",
                                              "Allocbpf.",
                                              NULL};
static const char *const class_library[] = {"System.", "Interop", "DynamicMethod", "[", NULL};

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

struct mark_overhead *mark_overhead_new(struct windows *windows, const struct catalog *catalog,
                                        const char *prefix, bool has_tests)
{
    struct mark_overhead overhead = {windows,
                                     catalog,
                                     prefix,
                                     has_tests,
                                     g_byte_array_new(),
                                     g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    return g_memdup2(&overhead, sizeof(overhead));
}

void mark_overhead_free(struct mark_overhead *overhead)
{
    if (!overhead)
        return;
    g_hash_table_unref(overhead->calls);
    g_byte_array_unref(overhead->makers);
    g_free(overhead);
}

/* An object is of whoever called the class library for it. */
static enum maker find_maker(const struct mark_overhead *overhead, uint32_t stack, bool *is_named)
{
    enum maker maker = MAKER_UNKNOWN;

    while (stack != STACK_EMPTY) {
        const char *name = catalog_take_frame(overhead->catalog, &stack);

        *is_named &= name != NULL;
        if (name && g_str_has_prefix(name, overhead->prefix))
            return MAKER_LIBRARY;
        if (maker)
            continue;
        if (!g_strcmp0(name, NAME_TRUNCATED))
            maker = MAKER_TRUNCATED;
        else if (name && overhead->has_tests && has_any_prefix(name, test_frameworks))
            maker = MAKER_TEST_FRAMEWORK;
        else if (!name || !has_any_prefix(name, class_library))
            maker = MAKER_PROGRAM;
    }
    return maker ? maker : MAKER_PROGRAM;
}

static enum maker maker_of(struct mark_overhead *overhead, uint32_t stack)
{
    GByteArray *makers = overhead->makers;
    bool is_named = true;

    while (makers->len <= stack)
        g_byte_array_append(makers, &(uint8_t){MAKER_UNKNOWN}, 1);
    if (makers->data[stack])
        return makers->data[stack];

    enum maker maker = find_maker(overhead, stack, &is_named);

    makers->data[stack] = is_named ? maker : MAKER_UNKNOWN;
    return maker;
}

static void pass_truncated(void *thread G_GNUC_UNUSED, void *pointer, void *overhead)
{
    struct call *call = pointer;

    if (call->truncated.size_bytes)
        windows_add_object(((struct mark_overhead *)overhead)->windows, &call->truncated);
    call->truncated.size_bytes = 0;
}

void mark_overhead_finish(struct mark_overhead *overhead)
{
    g_hash_table_foreach(overhead->calls, pass_truncated, overhead);
    g_hash_table_remove_all(overhead->calls);
}

/* A truncated stack is the library's if the next one is. */
void mark_overhead_add_object(struct mark_overhead *overhead, const struct object *object)
{
    void *thread = GUINT_TO_POINTER(object->thread);
    struct call *call = g_hash_table_lookup(overhead->calls, thread);
    enum maker maker = maker_of(overhead, object->stack);

    if (call && maker != MAKER_LIBRARY)
        pass_truncated(thread, call, overhead);
    if (maker == MAKER_PROGRAM || maker == MAKER_TEST_FRAMEWORK) {
        if (call)
            g_hash_table_remove(overhead->calls, thread);
        if (maker == MAKER_PROGRAM)
            windows_add_object(overhead->windows, object);
        return;
    }
    if (!call) {
        if (g_hash_table_size(overhead->calls) >= MAX_THREADS)
            mark_overhead_finish(overhead);
        call = g_memdup2(&(struct call){object->activity}, sizeof(*call));
        g_hash_table_insert(overhead->calls, thread, call);
    }
    call->truncated = maker == MAKER_TRUNCATED ? *object : (struct object){0};
}

/* An event that starts no activity has its thread's. Starting or stopping one always allocates. */
void mark_overhead_add_mark(struct mark_overhead *overhead, const struct mark *mark)
{
    void *thread = GUINT_TO_POINTER(mark->thread);
    struct call *call = g_hash_table_lookup(overhead->calls, thread);
    struct mark placed = *mark;

    placed.within = call ? call->activity : 0;
    placed.activity = call && mark->activity != placed.within ? mark->activity : 0;
    if (call && !placed.within && !placed.activity)
        pass_truncated(thread, call, overhead);
    g_hash_table_remove(overhead->calls, thread);
    windows_mark(overhead->windows, &placed);
}
