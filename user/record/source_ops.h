/* A source is one way to produce events from a live process: a BPF program, the probe points that
 * it needs, and the code that turns its records into events. This is what it tells the recorder;
 * source.h has what it gets in return. All calls come from the recorder's thread. */
#pragma once

#include "config.h"
#include "runtime.h"

struct source;
struct source_state;

/* Any function may be NULL. Those that take a `state` get the source's own per-target state. */
struct source_ops {
    /* It runs with any of `modes` or any mode that has `trait`, but not with one of `unless`. */
    mode_set modes, unless;
    enum mode_trait trait;

    /* An earlier one in the list, which runs whenever this one does. */
    const struct source_ops *uses;

    bool is_for_segments; /* it runs only in a recording that has them */
    bool is_global;       /* it is armed once for the recording, with no target */
    bool allows_delay;    /* its records may stay in the ring for 100 ms */
    bool holds_often;     /* threads wait for it, so the recorder needs priority */

    /* Opens its BPF skeleton: see SOURCE_PROGRAM. */
    void *(*open)(void);

    /* The size of `source->shared`. `setup` comes before the program is loaded, and `finish` after
     * the last target of a recording that started. */
    size_t shared_bytes;
    void (*setup)(struct source *source);
    void (*finish)(struct source *source);
    void (*clear)(struct source *source);

    /* Changes the environment of a command that is about to be launched. */
    bool (*prepare_launch)(const struct record_config *config, char ***environment, GError **error);

    /* Whether the process has loaded what it probes, apart from a runtime. */
    bool (*check_process)(const struct record_config *config, struct process *process,
                          GError **error);

    /* For probe points of its own. Without them it arms those of the runtime. */
    const struct probe_finders *finders;

    /* The size of its state, which begins with a struct source_state; 0 if that is all. */
    size_t state_bytes;

    /* The default arms its own probe points. After a failure only `release` is called. */
    bool (*arm)(void *state, GError **error);

    /* Gets its own records of the target, and those of a shared kind. */
    void (*consume)(void *state, const struct record_header *record);

    /* About ten times a second. */
    void (*tick)(void *state);

    /* Its target is idle, or is so no more: see crowd.h. Returns whether it can do with rare calls
     * of `tick`. Without this function, one that has a `tick` cannot. */
    bool (*rest)(void *state, bool is_resting);

    /* Gets each entry of its map `overflow`: before each `flush`, and before each unload, after
     * which a type's handle means nothing. */
    void (*take_overflow)(void *state, const void *key, const struct overflow_total *total);

    /* Just before the records for a `flush` are taken, so that what it reads now agrees with them.
     */
    void (*prepare_flush)(void *state);

    /* About once a second: emits what is held back, and adds to `state->progress`. */
    void (*flush)(void *state, bool is_last);

    /* The end of a target: `disarm`, the last records, the last `flush`, and `release`. What is in
     * struct source_state is disarmed and freed after them. */
    void (*disarm)(void *state);
    void (*release)(void *state);
};

/* It ends with NULL. Sources are armed, given each record and flushed in this order. */
typedef const struct source_ops *const *source_list;

/* Defines open_program, the `open` of that skeleton. */
#define SOURCE_PROGRAM(name)                                                                       \
    static void *open_program(void)                                                                \
    {                                                                                              \
        return name##__open();                                                                     \
    }

/* The `rest` of a source whose `tick` only looks after what records have brought. */
static inline bool source_can_rest(G_GNUC_UNUSED void *state, G_GNUC_UNUSED bool is_resting)
{
    return true;
}

/* Whether the first of `sources` runs with `modes`. */
bool sources_want_first(source_list sources, mode_set modes);

/* Whether the process has loaded what the wanted ones probe, apart from a runtime. */
bool sources_check_process(source_list sources, const struct record_config *config,
                           struct process *process, GError **error);

/* Takes over a command's environment, and returns the one that the wanted ones need; or NULL, with
 * `error`. */
char **sources_prepare_launch(source_list sources, const struct record_config *config,
                              char **environment, GError **error);

/* The struct probe_finders of the wanted ones, in an array that the caller owns. */
GPtrArray *sources_finders(source_list sources, mode_set modes);
