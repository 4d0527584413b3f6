#include "mono_log.h"

#include "mlpd.h"
#include "word_keys.h"

#define DEFAULT_HZ 100
#define MAX_HZ 1000000
#define MAX_FRAMES 32
/* For each such page that has had a sample, Mono lists the native symbols, without sizes. */
#define CODE_PAGE_BYTES 512

struct code {
    uint64_t size;
    char name[];
};

struct mono_log {
    struct catalog *catalog;
    struct log_names *names;
    struct event_sink sink;
    struct event settings;
    size_t max_frames;
    bool has_name, has_extensions;
    uint64_t windows;

    GHashTable *threads; /* the file's id -> a small one */
    uint32_t last_thread;
    GTree *code;        /* address -> struct code */
    GHashTable *strays; /* a sample's address in no code that was known -> a method id */
    struct mono_objects *objects;
};

/* The value of the last of those options in "log:alloc,sample=500": 0 if there is none, and
 * `otherwise` if it has no fit number. */
static int option_in(const char *arguments, const char *const *keys, int most, int otherwise)
{
    g_auto(GStrv) options = g_strsplit_set(arguments, ":,", -1);
    guint64 number = 0;

    for (char **option = options; *option; option++) {
        g_auto(GStrv) pair = g_strsplit(*option, "=", 2);

        if (pair[0] && g_strv_contains(keys, pair[0]) &&
            !(pair[1] && g_ascii_string_to_unsigned(pair[1], 10, 1, (guint64)most, &number, NULL)))
            number = (guint64)otherwise;
    }
    return (int)number;
}

bool mono_log_has_option(const struct log_header *header, const char *key)
{
    return option_in(header->arguments, (const char *[]){key, NULL}, 1, 1);
}

/* The records may show more to have been recorded, since modes can be turned on later. */
static void read_options(struct mono_log *log, const char *arguments)
{
    static const char *const allocations[] = {"alloc", "gcalloc", NULL};
    static const char *const rates[] = {"sample", "sample-real", NULL};
    static const char *const depths[] = {"maxframes", NULL};
    static const char *const snapshots[] = {"heapshot", "heapshot-on-shutdown", NULL};
    struct event_settings *settings = &log->settings.settings;
    int depth = option_in(arguments, depths, MAX_FRAMES, MAX_FRAMES);

    settings->cpu_hz = option_in(arguments, rates, MAX_HZ, DEFAULT_HZ);
    settings->modes |= (option_in(arguments, allocations, 1, 1) ? MODE_ALLOC | MODE_EXACT : 0) |
                       (settings->cpu_hz ? MODE_CPU : 0);
    if (option_in(arguments, snapshots, 1, 1))
        settings->modes |= MODE_SNAPSHOT | (settings->modes & MODE_EXACT ? MODE_LIFETIME : 0);
    log->max_frames = depth ? (size_t)depth : MAX_FRAMES;
}

static void announce_process(const struct mono_log *log, const char *name)
{
    event_emit(log->sink, &(struct event){EVENT_PROCESS, log->settings.pid, 0,
                                          log->settings.time_ns, .process = {name, "Mono"}});
}

static uint32_t stack_of_one(const struct mono_log *log, const char *name)
{
    return catalog_stack(log->catalog, STACK_EMPTY, catalog_intern(log->catalog, ID_METHOD, name));
}

struct mono_log *mono_log_new(const struct log_header *header, uint64_t time_ns, mode_set modes,
                              struct catalog *catalog, struct log_names *names,
                              struct event_sink sink)
{
    struct mono_log *log = g_new0(struct mono_log, 1);

    log->catalog = catalog;
    log->names = names;
    log->sink = sink;
    log->settings =
        (struct event){EVENT_SETTINGS, header->pid, 0, time_ns,
                       .settings = {header->wall_time_ms, .modes = modes, .is_from_mono = true}};
    read_options(log, header->arguments);
    log->threads = g_hash_table_new(hash_word, NULL);
    log->code = g_tree_new_full(compare_words, NULL, NULL, g_free);
    log->strays = g_hash_table_new(hash_word, NULL);
    event_emit(sink, &log->settings);
    announce_process(log, "mono");
    log->objects =
        mono_objects_new(header->pid, log->settings.settings.modes & MODE_LIFETIME, sink);
    return log;
}

void mono_log_free(struct mono_log *log)
{
    if (!log)
        return;
    mono_objects_free(log->objects);
    g_hash_table_unref(log->strays);
    g_tree_unref(log->code);
    g_hash_table_unref(log->threads);
    g_free(log);
}

struct mono_objects *mono_log_objects(const struct mono_log *log)
{
    return log->objects;
}

void mono_log_end_thread(struct mono_log *log, uint64_t thread_in_file)
{
    g_hash_table_remove(log->threads, GSIZE_TO_POINTER(thread_in_file));
}

/* Mono knows a thread by the address of its pthread structure, which a later one may have too. */
uint64_t mono_log_thread(struct mono_log *log, uint64_t thread_in_file)
{
    void *key = GSIZE_TO_POINTER(thread_in_file);
    uint64_t tid = thread_in_file;

    if (tid > UINT32_MAX && !(tid = GPOINTER_TO_SIZE(g_hash_table_lookup(log->threads, key)))) {
        tid = ++log->last_thread;
        g_hash_table_insert(log->threads, key, GSIZE_TO_POINTER(tid));
    }
    return (uint64_t)log->settings.pid << 32 | tid;
}

/* An event has shown a mode to be on that was not known to be. */
static void learn(struct mono_log *log, mode_set mode)
{
    struct event_settings *settings = &log->settings.settings;

    settings->modes |= mode;
    if (mode == MODE_ALLOC && !log->has_extensions) /* which give weights */
        settings->modes |= MODE_EXACT;
    if (mode == MODE_CPU)
        settings->cpu_hz = DEFAULT_HZ;
    event_emit(log->sink, &log->settings);
}

static inline void pass_on(struct mono_log *log, const struct event *event)
{
    if (event_traits(event->kind)->mode & ~log->settings.settings.modes)
        learn(log, event_traits(event->kind)->mode);
    event_emit(log->sink, event);
}

void mono_log_emit(struct mono_log *log, const struct event *event)
{
    log->has_extensions |= event->kind == EVENT_SETTINGS;
    log->windows += event->kind == EVENT_WINDOW;
    if (event->kind != EVENT_SETTINGS)
        pass_on(log, event);
    if (event->kind == EVENT_GC)
        mono_objects_note_gc(log->objects, event);
    if (event->kind == EVENT_ALLOC && event->alloc.count == 1 &&
        event->alloc.bytes > MLPD_MAX_SMALL_BYTES)
        pass_on(log, &(struct event){EVENT_LARGE, event->pid, event->tid, event->time_ns,
                                     .alloc = event->alloc});
}

/* The first domain is named for the entry assembly. */
void mono_log_name_domain(struct mono_log *log, const char *name)
{
    if (!log->has_name)
        announce_process(log, name);
    log->has_name = true;
}

void mono_log_add_code(struct mono_log *log, uint64_t address, uint64_t size, const char *name)
{
    if (!address)
        return;

    size_t name_bytes = strlen(name) + 1;
    struct code *code = g_malloc(sizeof(*code) + name_bytes);

    code->size = size ? size : CODE_PAGE_BYTES - address % CODE_PAGE_BYTES;
    memcpy(code->name, name, name_bytes);
    g_tree_insert(log->code, GSIZE_TO_POINTER(address), code);
}

/* NULL if it is in no code. */
static const char *name_at(const struct mono_log *log, uint64_t address)
{
    uint64_t offset = 0;
    const struct code *code = tree_at_or_below(log->code, address, &offset);

    return code && offset < code->size ? code->name : NULL;
}

uint32_t mono_log_allocation_stack(struct mono_log *log, struct log_stack *stack, uint32_t calls)
{
    if (stack)
        stack->is_truncated = stack->depth == log->max_frames;

    uint32_t id = stack ? log_names_stack(log->names, stack, false) : calls;

    return id ? id
              : stack_of_one(log, stack || log->settings.settings.modes & MODE_CALLS
                                      ? NAME_RUNTIME
                                      : NAME_UNKNOWN);
}

/* Native symbols come after the samples in them. */
static uint32_t stray_at(struct mono_log *log, uint64_t address)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(log->strays, GSIZE_TO_POINTER(address)));

    if (!id) {
        id = catalog_reserve(log->catalog, ID_METHOD);
        g_hash_table_insert(log->strays, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(id));
    }
    return id;
}

uint32_t mono_log_sample_stack(struct mono_log *log, uint64_t address, struct log_stack *stack)
{
    stack->is_truncated = stack->depth == log->max_frames;

    const char *name = name_at(log, address);
    uint32_t leaf = name ? catalog_intern(log->catalog, ID_METHOD, name) : stray_at(log, address);
    uint32_t id = log_names_stack(log->names, stack, true);

    if (stack->depth && leaf == log_names_method(log->names, stack->methods[stack->depth - 1]))
        return id;
    return catalog_stack(log->catalog, id, leaf);
}

static void name_stray(void *address, void *id, void *context)
{
    const struct mono_log *log = context;
    const char *name = name_at(log, GPOINTER_TO_SIZE(address));

    if (name)
        catalog_name(log->catalog, ID_METHOD, GPOINTER_TO_UINT(id), name);
}

static void warn(const struct mono_log *log, const char *text)
{
    event_emit(log->sink, &(struct event){EVENT_WARNING, .warning = text});
}

bool mono_log_finish(struct mono_log *log, uint64_t time_ns)
{
    const struct event_settings *settings = &log->settings.settings;

    g_hash_table_foreach(log->strays, name_stray, log);
    mono_objects_finish(log->objects, time_ns);
    if (log->windows)
        event_emit(log->sink, &(struct event){EVENT_WINDOW_COUNT, log->settings.pid, 0, time_ns,
                                              .windows = {log->windows, time_ns}});
    if (settings->modes & MODE_CALLS)
        warn(log, "the times of calls include the cost of Mono's profiler. It does not log when a "
                  "thread is off the CPU, so application time equals elapsed time.");
    if (settings->cpu_hz)
        warn(log, "Mono's profiler samples each thread whether it runs or waits, so its samples "
                  "are not CPU time alone.");
    else if (!(settings->modes & ~(MODE_JIT | MODE_WINDOW)))
        warn(log, "the log holds neither allocations nor samples. Run Mono with "
                  "--profile=log:alloc or --profile=log:sample.");
    return log->has_extensions;
}
