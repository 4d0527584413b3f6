/* What the parts of exact mode share about one target. */
#pragma once

#include "exact_records.h"
#include "source.h"

#include <exact.skel.h>

struct exact_context {
    struct source_state base;
    struct exact_bpf *program;
    volatile struct exact_target *shared; /* with the BPF programs */
};
