/* What a running source has, for the recording and for each target, and the chores that most
 * sources share. */
#pragma once

#include "catalog.h"
#include "source_ops.h"
#include "stacks.h"
#include "target.h"
#include "uprobes.h"

struct bpf_link;

/* What the recorder lends to its sources. */
struct source_context {
    struct uprobes *uprobes;
    struct catalog *catalog;
    struct registry *registry;
    struct event_sink sink; /* takes events in any order of time */
    const struct record_config *config;
    uint64_t drained_ns;            /* every older record has been consumed */
    const atomic_bool *is_stopping; /* set by another thread, to end any wait; may be NULL */
    pid_t pid;                      /* as recorder_start got it */
    bool is_launch;
    const char *name; /* picks among a launch's processes; may be NULL */
};

/* One for the recording. */
struct source {
    const struct source_ops *ops;
    const struct source_context *context;
    unsigned number;           /* in the header of its own records */
    void *program;             /* what `open` returned */
    struct bpf_object *object; /* of that */
    struct source *used;       /* that of `ops->uses` */
    void *shared;              /* its own, all zeros at first */

    /* The source sets these. */
    unsigned unfinished; /* runs of events that have begun, and must not be cut in two */
    bool is_done;        /* the recording has all that it was started for */
    bool has_failed;     /* and so has the recording, though it goes on */
};

/* One for each target. A source's own state begins with this, and the rest is zeros at first. */
struct source_state {
    struct source *source;
    const struct source_context *context;
    struct target *target;  /* NULL for a global source, like `stacks` */
    const GPtrArray *peers; /* the target's states */

    /* Copies of what most lines need from those. */
    mode_set modes;
    struct event_sink sink;
    struct catalog *catalog;
    uint32_t pid;
    struct runtime *runtime; /* as it was when the target was armed */

    struct stacks *stacks;
    struct probe_set *probes;        /* from source_arm, until it is disarmed */
    GPtrArray *links;                /* for any other uprobes */
    GHashTable *threads;             /* of source_thread, by id */
    struct event_progress *progress; /* during a flush */
};

/* For the recorder. The first opens and loads the program. The caller owns the results. They return
 * NULL and set `error` on failure. */
struct source *source_new(const struct source_ops *ops, const struct source_context *context,
                          const GPtrArray *earlier, GError **error);
void source_free(struct source *source);
struct source_state *source_state_new(struct source *source, struct target *target,
                                      const GPtrArray *peers, GError **error);
void source_state_take_overflow(struct source_state *state);
void source_state_flush(struct source_state *state, bool is_last, struct event_progress *progress);
void source_state_disarm(struct source_state *state);
void source_state_free(struct source_state *state);

/* The options to arm `program`, or with NULL the first, at the probe points with one of `roles`. */
struct probe_set_options source_probes(const struct source_state *state,
                                       struct bpf_program *program, unsigned roles);

/* Arms those as `state->probes`. */
bool source_arm(struct source_state *state, struct bpf_program *program, unsigned roles,
                GError **error);

/* Does nothing if `link` is set already. */
bool source_arm_tracepoint(struct bpf_program *program, struct bpf_link **link, GError **error);

/* Another source's state for the same target, or NULL if that is not armed. */
void *source_peer(const struct source_state *state, const struct source_ops *ops);

/* What is kept for a thread, all zeros at first. With very many threads, all is forgotten. */
void *source_thread(struct source_state *state, uint32_t tid, size_t size);

/* An event of the target, at the record's thread and time. */
struct event source_event(const struct source_state *state, enum event_kind kind,
                          const struct record_header *record);

/* The id of a type, or with NULL that of NAME_UNKNOWN. A symbolizer goes with one catalog. */
uint32_t source_type_id(struct catalog *catalog, struct type_info *type);

/* The same, from the runtime's handle. */
uint32_t source_type_at(const struct source_state *state, uint64_t handle);

/* Puts an EVENT_WARNING or an EVENT_GAP into the log and the report. `target` may be NULL. */
G_GNUC_PRINTF(4, 5)
void source_note(const struct source_context *context, const struct target *target,
                 enum event_kind kind, const char *format, ...);

#define source_warn(state, ...)                                                                    \
    source_note((state)->context, (state)->target, EVENT_WARNING, __VA_ARGS__)

/* Where allocations may be missing from an exact recording. */
#define source_warn_of_gap(state, ...)                                                             \
    source_note((state)->context, (state)->target, EVENT_GAP, __VA_ARGS__)
