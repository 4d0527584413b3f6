/* A source of events: one BPF program, and the code that turns its records into events. All calls
 * come from the recorder's thread. */
#pragma once

#include "catalog.h"
#include "snapshots/snapshot_plan.h"
#include "target.h"
#include "uprobes.h"

struct bpf_link;

/* What the recorder lends to its sources. */
struct source_context {
    struct uprobes *uprobes;
    struct catalog *catalog;
    struct event_sink sink; /* takes events in any order of time */
    const struct record_config *config;
    struct snapshot_plan *snapshots;
    uint64_t drained_ns;            /* every older record has been consumed */
    const atomic_bool *is_stopping; /* set by another thread, to end any wait; may be NULL */
    struct cpu_scope scope;
    const char *name;   /* picks among the processes in scope; may be NULL */
    const char *agents; /* their folder, with --calls */
};

/* `program` is what `open` returned, and `watch` what `arm` returned. `tick`, `take_sums`, `flush`
 * and `finish` may be NULL. */
struct source_ops {
    bool (*is_wanted)(const struct record_config *config);

    /* It is armed once for the whole recording, with no target, and gets every record. */
    bool is_global;

    /* Opens the BPF program, and gives its skeleton for the recorder to load. */
    void *(*open)(struct bpf_object_skeleton **skeleton);
    void (*close)(void *program);

    /* Starts to watch a target. Returns NULL and sets `error` on failure. */
    void *(*arm)(const struct source_context *context, void *program, struct target *target,
                 GError **error);

    /* Every record of the target comes to every source, in the order of the list of sources. */
    void (*consume)(void *watch, const struct record_header *record);

    /* About ten times a second. */
    void (*tick)(void *watch);

    /* Emits what BPF summed by type while the ring was full. This comes before each `flush`, and
     * before each unload, after which a type's handle means nothing. */
    void (*take_sums)(void *watch);

    /* About once a second: emit what is held back, and add to `progress`. */
    void (*flush)(void *watch, bool is_last, struct event_progress *progress);

    /* The end of a target: `disarm`, the last records, the last `flush`, and `release`. */
    void (*disarm)(void *watch);
    void (*release)(void *watch);

    /* After the last target. */
    void (*finish)(const struct source_context *context, void *program);
};

/* Defines open_program and close_program, the `open` and `close` of that skeleton. */
#define SOURCE_PROGRAM(name)                                                                       \
    static void *open_program(struct bpf_object_skeleton **skeleton)                               \
    {                                                                                              \
        struct name *program = name##__open();                                                     \
                                                                                                   \
        *skeleton = program ? program->skeleton : NULL;                                            \
        return program;                                                                            \
    }                                                                                              \
    static void close_program(void *program)                                                       \
    {                                                                                              \
        name##__destroy(program);                                                                  \
    }

extern const struct source_ops alloc_source, calls_source, cpu_source, exact_source,
    gc_details_source, gc_source, jit_source, lifetime_source, sched_source, snapshot_source,
    throw_source, unload_source, usdt_source;

static inline bool source_is_for_any_runtime(const struct record_config *config)
{
    return modes_have(config->modes, TRAIT_RUNTIME);
}

/* The target's probes that have one of `roles`, for the program in `object`. */
struct probe_set_options source_probes(struct bpf_object *object, const struct target *target,
                                       unsigned roles);

/* The same, armed for good. Returns NULL and sets `error` on failure. */
struct probe_set *source_arm(const struct source_context *context, struct bpf_object *object,
                             const struct target *target, unsigned roles, GError **error);

/* Does nothing if `link` is set already. */
bool source_arm_tracepoint(struct bpf_program *program, struct bpf_link **link, GError **error);

/* The id of a type, or with NULL that of NAME_UNKNOWN. A symbolizer goes with one catalog. */
uint32_t source_type_id(struct catalog *catalog, struct type_info *type);

/* Tells what the target is, at first and when more is known. */
void source_announce(const struct source_context *context, const struct target *target,
                     uint64_t time_ns);

void source_name_thread(const struct source_context *context, uint32_t pid, uint32_t tid,
                        const char *name);

/* Warns of all that kept the target's code from being named. */
void source_warn_of_names(const struct source_context *context, const struct target *target);

/* Takes out of a BPF map of struct unsent_sum the entries that `take` returns true for. It is asked
 * without a sum first. */
typedef bool unsent_taker(void *watch, const void *key, const struct unsent_sum *sum);
void source_take_unsent(int map_fd, size_t key_bytes, unsent_taker *take, void *watch);

/* Puts a warning about the target into the log and the report. `text` may be NULL. */
void source_warn(const struct source_context *context, const struct target *target,
                 const char *text);

/* The same, where allocations may be missing from an exact recording. */
void source_warn_of_gap(const struct source_context *context, const struct target *target,
                        const char *text);
