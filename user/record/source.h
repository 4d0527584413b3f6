/* A source of events: one BPF program, and the code that turns its records into events. All calls
 * come from the recorder's thread. */
#pragma once

#include "catalog.h"
#include "target.h"
#include "uprobes.h"

/* What the recorder lends to its sources. */
struct source_context {
    struct uprobes *uprobes;
    struct catalog *catalog;
    struct event_sink sink; /* takes events in any order of time */
    double overhead_percent;
};

/* `program` is what `open` returned, and `watch` what `arm` returned. `tick` and `flush` may be
 * NULL. */
struct source_ops {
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

    /* About once a second: emit what is held back, and add to `progress`. */
    void (*flush)(void *watch, bool is_last, struct event_progress *progress);

    /* The end of a target: `disarm`, the last records, the last `flush`, and `release`. */
    void (*disarm)(void *watch);
    void (*release)(void *watch);
};

extern const struct source_ops alloc_source, gc_source, unload_source;

/* The target's probes that have one of `roles`, for the program in `object`. */
struct probe_set *source_probes(const struct source_context *context, struct bpf_object *object,
                                const struct target *target, unsigned roles);

/* The same, armed for good. Returns NULL and sets `error` on failure. */
struct probe_set *source_arm(const struct source_context *context, struct bpf_object *object,
                             const struct target *target, unsigned roles, GError **error);

/* Puts a warning about the target into the log and the report. `text` may be NULL. */
void source_warn(const struct source_context *context, const struct target *target,
                 const char *text);
