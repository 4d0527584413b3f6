/* What the parts of exact mode share about one target. */
#pragma once

#include "source.h"

#include <exact.skel.h>

struct exact_context {
    const struct source_context *source;
    struct exact_bpf *program;
    struct target *target;
    volatile struct exact_target *shared; /* with the BPF programs */
};

/* The options to arm `program` at the runtime's probes that have `role`. */
static inline struct probe_set_options
exact_probes(const struct exact_context *exact, struct bpf_program *program, enum probe_role role)
{
    struct probe_set_options options =
        source_probes(exact->program->obj, exact->target, 1U << role);

    options.program = program;
    return options;
}
