/* The kernel's software clock on each CPU, which runs a BPF program in whatever thread is there. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct bpf_program;

struct cpu_clocks {
    GPtrArray *links; /* emptying it stops them */
    GArray *fds;      /* which the links own */
};

/* Returns 0 or an errno. Either way the caller clears `clocks`. */
int cpu_clocks_start(struct cpu_clocks *clocks, struct bpf_program *program, uint64_t hz);

/* Takes all zeros too. */
void cpu_clocks_clear(struct cpu_clocks *clocks);
