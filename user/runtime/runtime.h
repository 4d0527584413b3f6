/* What the recorder needs to know of a managed runtime, without knowing which one it is. */
#pragma once

#include "binary/dataflow.h"
#include "event_stream.h"
#include "managed.h"

#include <allocbpf/records.h>

typedef struct runtime Runtime;

/* A probe point that has passed its checks. */
struct probe {
    struct probe_site site;
    const struct module *module;
    uint64_t file_offset;
};

/* The runtime's own count of the bytes that a thread has allocated. */
struct thread_bytes {
    uint64_t context; /* as the allocation probes give it */
    uint64_t bytes;
};

/* What a runtime is opened for. Each needs more of it to be found than the one before. */
enum runtime_use {
    RUNTIME_FOR_NAMES,
    RUNTIME_FOR_SAMPLES,
    RUNTIME_FOR_EXACT,
};

struct runtime_ops {
    size_t size; /* of the runtime's own object, which begins with a struct runtime */

    /* The binary of this runtime in `process`, or NULL. */
    const struct module *(*find_module)(struct process *process);

    /* As runtime_program_name. */
    char *(*program_name)(pid_t pid);

    /* The first sets `description` and `managed`, and the second the rest. Neither arms anything.
     * They return false and set `error` to the check that failed. ERROR_STARTING says that it will
     * pass before any managed code runs, by the time that the runtime starts one more thread. */
    bool (*find_names)(struct runtime *runtime, const struct module *module, GError **error);
    bool (*find_probes)(struct runtime *runtime, GError **error);

    /* Appends a struct thread_bytes for each live thread, and gives the total of all threads that
     * ever were. Returns false if they cannot be read just now. */
    bool (*read_counters)(const struct runtime *runtime, GArray *threads, uint64_t *total);

    /* The rest may be NULL. */

    /* As runtime_prepare_exact_launch. */
    char **(*prepare_exact_launch)(char **environment);

    /* These two serve `needs_watchpoints`. The first gives the pthread_t of a context's thread. The
     * second describes the code that follows a write to a context's pointer, or returns false. */
    uint64_t (*thread_of_context)(const struct runtime *runtime, uint64_t context);
    bool (*describe_bump)(const struct runtime *runtime, uint64_t pc, struct bump_site *site);

    /* Turns on the program's source of events with that name. The caller owns the result. Returns
     * NULL and sets `error` on failure. */
    struct event_stream *(*open_events)(const struct runtime *runtime, const char *source,
                                        struct program_event_sink sink, GError **error);

    const char *supported; /* for messages */
};

struct runtime {
    const struct runtime_ops *ops;
    struct process *process;
    enum runtime_use use;
    char *description; /* with its version */
    struct managed *managed;
    GArray *probes;        /* struct probe, the busiest of each role first */
    uint32_t buffer_bytes; /* the usual size of a thread's allocation buffer */
    /* 0 if a copy of a buffer begins with its first object. Otherwise the runtime does not keep a
     * buffer's start: see buffer_walk.h. */
    uint32_t buffer_margin_bytes;
    uint32_t buffer_next_offset; /* where a context holds its pointer to the next free byte */
    bool has_counters;           /* else read_counters must not be called */
    bool needs_watchpoints;      /* JIT code makes objects that no PROBE_EXACT sees */
};

bool runtime_is_loaded(struct process *process);

/* What people call the program: its entry assembly if the executable is a runtime's general host,
 * or else the executable. NULL if it has no runtime. The caller frees the result. */
char *runtime_program_name(struct process *process);

/* Its runtime and version, also one that fails its checks, or NULL. The caller frees the result. */
char *runtime_describe(struct process *process);

/* The runtimes and versions that we know, in words. The caller frees the result. */
char *runtime_list_supported(void);

/* Takes over a command's environment, and returns one in which exact recording is cheapest. */
char **runtime_prepare_exact_launch(char **environment);

/* Our spelling of a method's name in a log from Mono's own profiler, which the caller frees. NULL
 * if it is not spelled as Mono does. */
char *runtime_respell_mono_method(const char *name, bool *is_wrapper);

/* Recognises the runtime in `process`, which must outlive the result. The caller owns the result.
 * Returns NULL and sets `error`, to ERROR_NO_RUNTIME if there is none. */
struct runtime *runtime_open(struct process *process, enum runtime_use use, GError **error);
void runtime_free(struct runtime *runtime);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runtime, runtime_free)

/* For the runtimes' own folders. */

/* How a probe reads `value`, which is in terms of the registers there. A global is one of `module`.
 * Returns false if it cannot. */
bool runtime_argument_of(struct value value, const struct module *module,
                         struct probe_argument *argument);

/* Adds a probe on `instruction`, if it is cheap to probe and the process holds the same code as
 * the file. Otherwise sets `error` to the check that failed. */
bool runtime_add_probe(struct runtime *runtime, const struct module *module,
                       const struct instruction *instruction, const struct probe_site *site,
                       GError **error);

/* The same on the first instruction of `function` that is cheap to probe, which is usually a
 * push. `function` may be NULL, and then it fails. */
bool runtime_add_entry_probe(struct runtime *runtime, const struct module *module,
                             const struct function *function, const struct probe_site *site,
                             GError **error);
