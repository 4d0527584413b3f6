/* What the recorder needs to know of a managed runtime, without knowing which one it is. */
#pragma once

#include "arch/program.h"
#include "event_stream.h"
#include "heap.h"
#include "heap_reader.h"
#include "managed.h"

#include <allocbpf/modes.h>
#include <allocbpf/records.h>
#include <stdatomic.h>

enum runtime_kind {
    RUNTIME_CORECLR,
    RUNTIME_MONO,
    RUNTIME_KINDS,
};

/* A runtime's code while its disassembly is open. */
struct runtime_code {
    struct runtime *runtime;
    const struct module *module; /* the runtime's own */
    struct program *program;     /* of that */
    void *found;                 /* the finder's own result, all zeros at first */

    const struct coreclr_collector *collector; /* RUNTIME_CORECLR */
    const GPtrArray *guarded;                  /* RUNTIME_MONO: for mono_guards_of */
};

/* Adds probes with runtime_add_probe. Returns false and sets `error` to the check that failed. */
typedef bool probe_finder(const struct runtime_code *code, GError **error);

/* For the probe points that only one source needs. It fails on a runtime for which it has none. */
struct probe_finders {
    probe_finder *in[RUNTIME_KINDS];
    size_t found_bytes;
};

/* A probe point that has passed its checks. */
struct probe {
    struct probe_point point;
    const struct module *module;
    uint64_t file_offset;
    const struct probe_finders *finders; /* that added it; NULL if the runtime did */
};

/* The runtime's own count of the bytes that a thread has allocated. */
struct thread_bytes {
    uint64_t context; /* as the allocation probes give it */
    uint64_t bytes;
    uint64_t holder; /* on .NET, the structure that has the context */
};

struct runtime_ops {
    size_t size; /* of the runtime's own object, which begins with a struct runtime */
    enum runtime_kind kind;

    /* The binary of this runtime in `process`, or NULL. */
    const struct module *(*find_module)(struct process *process);

    /* As runtime_program_name. */
    char *(*program_name)(pid_t pid);

    /* The first sets `description` and `managed`, and the second the rest, by way of
     * runtime_run_finders too. Neither arms anything. They return false and set `error` to the
     * check that failed. ERROR_STARTING says that it will pass before any managed code runs, by the
     * time that the runtime starts one more thread. */
    bool (*find_names)(struct runtime *runtime, const struct module *module, GError **error);
    bool (*find_probes)(struct runtime *runtime, GError **error);

    /* Appends a struct thread_bytes for each live thread, and gives the total of all threads that
     * ever were. Returns false if they cannot be read just now. */
    bool (*read_counters)(const struct runtime *runtime, GArray *threads, uint64_t *total);

    /* While a GC waits, having marked: sets each object's state and generation, and its
     * address if it has moved. Returns false if the heap is not as expected. */
    bool (*check_liveness)(struct runtime *runtime, const struct heap_moment *moment,
                           struct heap_object *objects, size_t count);

    /* The rest may be NULL. */

    /* While it waits once more, about to move what lives: sets their new addresses. */
    bool (*relocate)(struct runtime *runtime, const struct heap_moment *moment,
                     struct heap_object *objects, size_t count);

    /* For BPF, which does the same for requests. Returns false if they are not there, or not yet.
     */
    bool (*find_heap_tables)(struct runtime *runtime, struct heap_tables *tables);

    /* It needs only `find_names`. The caller owns the result, which must not outlive the runtime.
     * Returns NULL and sets `error` on failure. */
    struct heap_reader *(*open_heap)(const struct runtime *runtime, GError **error);

    /* As the functions with their names. */
    char **(*prepare_launch)(char **environment);
    char **(*prepare_exact_launch)(char **environment);

    /* The file of our agent for --calls, and what has a command load it from `directory`. The
     * function takes over the environment, and may set `problem` to a constant warning. */
    const char *agent;
    char **(*prepare_calls_launch)(char **environment, const char *directory, const char **problem);

    /* Advice on a setting that keeps a process from loading it, or NULL. The caller frees it. */
    char *(*why_no_agent)(const struct runtime *runtime);

    /* These two serve `needs_watchpoints`. The first gives the pthread_t of a context's thread, or
     * 0. The second describes the code that follows a write to a context's pointer, or returns
     * false. */
    uint64_t (*thread_of_context)(const struct runtime *runtime, uint64_t context);
    bool (*describe_bump)(const struct runtime *runtime, uint64_t pc, struct bump_point *point);

    /* Turns on those events, waiting for that until `is_stopping` is set, if there is one. The
     * caller owns the result. Returns NULL and sets `error` on failure. */
    struct event_stream *(*open_events)(const struct runtime *runtime,
                                        struct event_selection events,
                                        struct program_event_sink sink,
                                        const atomic_bool *is_stopping, GError **error);

    /* Whether `open_events` would reach the process. It does not try it. */
    bool (*check_channel)(const struct runtime *runtime, GError **error);

    bool timers_lose_context; /* a timer's callback does not get its maker's ExecutionContext */

    const struct work_clues *work_clues; /* needed if `find_names` can succeed */
    const char *supported;               /* for messages */
};

struct runtime {
    const struct runtime_ops *ops;
    struct process *process;
    mode_set modes;    /* that it is opened for. With none, it only gives names */
    char *description; /* with its version */
    struct managed *managed;
    GArray *probes;           /* struct probe, the busiest of each role first */
    const GPtrArray *finders; /* while it is being opened */
    GHashTable *found;        /* for runtime_found */
    uint32_t buffer_bytes;    /* the usual size of a thread's allocation buffer */
    /* 0 if a copy of a buffer begins with its first object. Otherwise the runtime does not keep a
     * buffer's start: see buffer_walk.h. */
    uint32_t buffer_margin_bytes;
    uint32_t buffer_next_offset; /* where a context holds its pointer to the next free byte */
    uint32_t large_object_bytes; /* the least that counts as large */
    uint32_t oldest_generation;
    bool has_counters;      /* else read_counters must not be called */
    bool needs_watchpoints; /* JIT code makes objects that no PROBE_EXACT sees */
};

/* These ask the registry, in runtimes.c. */

bool runtime_is_loaded(struct process *process);

/* What people call the program: its entry assembly if the executable is a runtime's general host,
 * or else the executable. NULL if it has no runtime. The caller frees the result. */
char *runtime_program_name(struct process *process);

/* Its runtime and version, also one that fails its checks, or NULL. The caller frees the result. */
char *runtime_describe(struct process *process);

/* The runtimes and versions that we know, in words. The caller frees the result. */
char *runtime_list_supported(void);

/* Takes over a command's environment, and returns one in which runtimes say what they inline. */
char **runtime_prepare_launch(char **environment);

/* The same, for one in which exact recording is cheapest. */
char **runtime_prepare_exact_launch(char **environment);

/* The same, for one that loads the agents in `directory`. */
char **runtime_prepare_calls_launch(char **environment, const char *directory,
                                    const char **problem);

/* The file of each runtime's agent, and then NULL. */
const char *runtime_agent(size_t index);

/* Our spelling of a method's name in a log from Mono's own profiler, which the caller frees. NULL
 * if it is not spelled as Mono does. */
char *runtime_respell_mono_method(const char *name, bool *is_wrapper);

/* Recognises the runtime in `process`, which must outlive the result. The caller owns the result.
 * `finders` has struct probe_finders, and may be NULL with no modes. Returns NULL and sets `error`,
 * to ERROR_NO_RUNTIME if there is none. */
struct runtime *runtime_open(struct process *process, mode_set modes, const GPtrArray *finders,
                             GError **error);
void runtime_free(struct runtime *runtime);
DEFINE_AUTOPTR(Runtime, runtime)

/* Has each of the runtime's own frames say what it is busy with. Call it before any is named. */
void runtime_tell_work(struct runtime *runtime);

/* What a thread with that name in the kernel is for, or NULL. `runtime` may be NULL. */
const char *runtime_thread_work(const struct runtime *runtime, const char *thread_name);

/* What `finders` left in `found`. It lives as long as the runtime. */
const void *runtime_found(const struct runtime *runtime, const struct probe_finders *finders);

/* For the runtimes' own folders, and for finders. */

bool runtime_run_finders(struct runtime_code code, GError **error);

/* Adds a probe on the first instruction of `function` that is cheap to probe, if the process holds
 * the same code as the file. With NULL it fails. Each CPU's folder has this, and more for its own.
 */
bool runtime_add_entry_probe(struct runtime *runtime, const struct module *module,
                             const struct function *function, const struct probe_point *point,
                             GError **error);

static inline struct probe_argument probe_constant(int64_t number)
{
    return (struct probe_argument){CPU_NO_REGISTER, .offset = number};
}

/* The 8 bytes at an address in `module`'s file. */
static inline struct probe_argument probe_global(const struct module *module, uint64_t address)
{
    return (struct probe_argument){CPU_NO_REGISTER, 1, .offset = (int64_t)(module->bias + address)};
}
