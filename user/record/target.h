/* A process to record: one program of one PID, with all that was found out about it. */
#pragma once

#include "source_ops.h"

#include <allocbpf/units.h>
#include <stdatomic.h>

#define START_UP_NS (2 * NS_PER_S) /* by when a process has usually loaded its runtime */

/* See crowd.h. */
struct repose {
    bool is_resting;
    uint64_t active_ns, visit_ns;
    clockid_t clock;
    uint64_t cpu_ns, read_ns;
    double busy_cores;
};

struct target {
    pid_t pid;
    uint64_t start_ticks;    /* since the machine started */
    uint64_t stack_start;    /* changes with each exec */
    char *name;              /* as runtime_program_name, or else its executable's */
    struct process *process; /* NULL if it cannot be read, like the next */
    struct symbolizer *symbolizer;
    struct runtime *runtime; /* may be NULL, unless the modes need one */
    uint64_t advanced_ns;    /* see target_advance */
    bool has_cpu_samples;
    bool is_late; /* launched, but not held at its start */

    /* The registry's. */
    unsigned index;          /* NO_TARGET, unless it is armed */
    struct catalog *catalog; /* for all its ids: the recording's, or a part of that */
    struct stacks *stacks;
    GHashTable *thread_names; /* by id */
    bool is_picked, is_announced, is_announced_as_met, was_met_lately;

    /* The recorder's, while it is armed. */
    struct recorder *recorder;
    GPtrArray *states; /* struct source_state */
    int exit_fd;
    guint exit_source;
    bool is_disarmed;
    bool is_for_good;     /* it is not opened anew when it has outgrown its ids */
    uint64_t requests;    /* for what sources do on demand, so far */
    const char *crash;    /* from a source: what became of it, if it did not end well */
    _Atomic double share; /* the part of its own budget that it gets, from 0 to 1 */
    struct repose repose;

    /* While it has no runtime. */
    char *runtime_problem; /* why the one that it has loaded is of no use */
    unsigned examined_generation;
    uint64_t retry_ns;
};

/* The caller owns the result. Returns NULL and sets `error`: to ERROR_NO_RUNTIME if the process has
 * not loaded what the wanted `sources` probe so far, and to ERROR_STARTING if it is too early for
 * its runtime. With no modes but MODE_CPU, `sources` may be NULL. */
struct target *target_open(pid_t pid, source_list sources, const struct record_config *config,
                           GError **error);
void target_free(struct target *target);
DEFINE_AUTOPTR(Target, target)

/* One that has ended or may not be read. The caller owns the result. */
struct target *target_unreadable(pid_t pid, const char *name);

/* Whether target_open may yet work for a process of that age, after failing so. */
bool target_may_open_later(const GError *problem, uint64_t age_ns);

/* As target_open, but gives a process that has only just started the time to load that. */
struct target *target_await(pid_t pid, source_list sources, const struct record_config *config,
                            const atomic_bool *is_stopping, GError **error);

/* Has its symbolizer look afresh at what may have changed. */
void target_advance(struct target *target);

/* Takes its names from a runtime that it has loaded since the last look. Returns whether it had. It
 * costs little if nothing has changed. */
bool target_find_runtime(struct target *target);

/* Its runtime and version, or "". */
const char *target_runtime_name(const struct target *target);

/* The modules of `process` that have `probe`, in an array that the caller owns. */
GPtrArray *modules_with_usdt(struct process *process, const struct usdt_probe *probe);

/* The loader calls this empty function, for debuggers, before and after it changes its list. */
extern const char *const loader_hooks[];

/* A struct probe for each of `functions`, which end with NULL, that the module with the first of
 * them has. The caller owns the array. */
GArray *probes_on_exports(struct process *process, const char *const *functions,
                          enum probe_role role);

/* A name for any process, as a target would have it. The caller frees the result. */
char *target_name_of(pid_t pid);
