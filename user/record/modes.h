/* What a recording is to record. */
#pragma once

#include <allocbpf/records.h>
#include <allocbpf/symbolizer.h>

struct usdt_probe {
    char *provider, *name;
    struct usdt_arguments arguments;
};

struct modes {
    bool alloc; /* and collections */
    double overhead_percent;
    int cpu_hz;             /* 0: none */
    struct usdt_probe usdt; /* none without a name */
    enum symbol_source symbols;
};

/* Whether a process must be armed to be recorded. The CPU clock needs nothing of it. */
static inline bool modes_use_probes(const struct modes *modes)
{
    return modes->alloc || modes->usdt.name;
}
