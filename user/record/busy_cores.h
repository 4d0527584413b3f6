/* How many cores a process keeps busy, which a budget grows with. */
#pragma once

#include "target.h"

#define CPU_READING_NS (100 * NS_PER_MS)
#define LEAST_LOAD 0.15

struct busy_cores {
    clockid_t clock;
    uint64_t cpu_ns, read_ns;
    const _Atomic double *share; /* the target's */
    double count;                /* at least 1, times that share */
    double load; /* the share of allocbpf's own time that is taken to be the process's loss */
};

static inline struct busy_cores busy_cores_of(const struct target *target)
{
    struct busy_cores cores = {.share = &target->share, target->share, LEAST_LOAD};

    if (clock_getcpuclockid(target->pid, &cores.clock))
        cores.clock = CLOCK_MONOTONIC; /* as if it kept one core busy */
    return cores;
}

static inline double busy_cores_at(struct busy_cores *cores, uint64_t time_ns)
{
    if (time_ns - cores->read_ns < CPU_READING_NS)
        return cores->count;

    uint64_t cpu_ns = clock_ns(cores->clock);

    if (cores->read_ns && cpu_ns >= cores->cpu_ns) {
        double busy = (double)(cpu_ns - cores->cpu_ns) / (double)(time_ns - cores->read_ns);

        cores->count = MAX(busy, 1) * *cores->share;
        cores->load = CLAMP(busy / g_get_num_processors(), LEAST_LOAD, 1);
    }
    cores->cpu_ns = cpu_ns;
    cores->read_ns = time_ns;
    return cores->count;
}

/* How much of a core allocbpf itself may use, for that share of the process's time. While cores are
 * idle, it takes little from the process. */
static inline double busy_cores_own_share(struct busy_cores *cores, double share, uint64_t time_ns)
{
    double count = busy_cores_at(cores, time_ns);

    return share * count / cores->load;
}
