/* Loading BPF programs, and arming them at probe points. Every probe hangs on a file descriptor of
 * ours, so the kernel removes it when we end, however we end. */
#pragma once

#include "config.h"
#include "runtime.h"

#include <allocbpf/records.h>

struct bpf_object;
struct bpf_object_skeleton;
struct bpf_program;
struct uprobes;
struct probe_set;

enum shared_map_id {
    MAP_RING,
    MAP_WAKEUP,
    MAP_HOLD_STATE,
    MAP_LOST,
    MAP_COLLECTORS,
    MAP_FLOW_TARGETS,
    MAP_FLOW_TYPES,
    MAP_RECENT_PROTOCOLS,
    SHARED_MAP_COUNT,
};

/* Makes the ring that all programs share. Returns NULL and sets `error`, to ERROR_DENIED if we lack
 * the privileges. The caller owns the result; freeing it waits until every probe is gone. */
struct uprobes *uprobes_new(const struct record_config *config, GError **error);
void uprobes_free(struct uprobes *uprobes);

int uprobes_map_fd(const struct uprobes *uprobes, enum shared_map_id map);

/* What a target's GC is doing at this moment. Any thread may ask. */
struct collector_state uprobes_collector(const struct uprobes *uprobes, uint32_t target);

/* How many records have found the ring full. */
uint64_t uprobes_lost(const struct uprobes *uprobes);

/* Whether one link arms many probes (uprobe_multi). Without it, disarming takes far longer. */
bool uprobes_are_quick(const struct uprobes *uprobes);

/* Loads an opened skeleton, or NULL for one that failed to open. It must include probe.bpf.h. Its
 * records carry `source`. */
bool uprobes_load(const struct uprobes *uprobes, struct bpf_object_skeleton *skeleton,
                  unsigned source, GError **error);

/* For a thread that takes probes out. On a busy host an ordinary thread wakes milliseconds late,
 * while the target pays for traps. Does nothing without the privilege. */
void thread_make_real_time(void);

/* Places in one file. There may be several only if uprobes_are_quick. */
struct uprobe_points {
    struct bpf_program *program; /* in a section "uprobe" */
    pid_t pid;
    const struct elf_image *image;
    size_t count;
    const uint64_t *offsets, *cookies;
    const uint64_t *semaphores; /* offsets too, which the kernel keeps raised; may be NULL */
};

/* An array that closes the links that are taken out of it. The caller owns it. */
GPtrArray *uprobe_links_new(void);

/* Arms the points, and puts their link first in `links`. Returns 0 or an errno. */
int uprobes_link(const struct uprobes *uprobes, const struct uprobe_points *points,
                 GPtrArray *links);

/* Adds up a per-CPU array's element, which is `count` numbers. */
void per_cpu_sum(int map_fd, uint32_t key, uint64_t *sums, size_t count);

/* Whether the kernel has put a probe that was just armed into the code that `process` runs. */
bool probe_check_placed(const struct process *process, const struct module *module,
                        uint64_t file_offset, GError **error);

struct probe_set_options {
    struct bpf_object *object;
    pid_t pid;
    unsigned target;                     /* below MAX_TARGETS */
    const GArray *probes;                /* struct probe */
    unsigned roles;                      /* a bit for each enum probe_role to take from them */
    const struct probe_finders *finders; /* that added them; NULL for the runtime's own */
    struct bpf_program *program;         /* NULL for the object's first in the section "uprobe" */
    unsigned first_point;          /* among the target's, where it has several arrays of probes */
    const struct process *process; /* in which to check that they are really there; may be NULL */
};

/* Some of one process's probes, not yet armed. The caller owns the result, and uses it from one
 * thread at a time. Freeing it disarms it. */
struct probe_set *probe_set_new(struct uprobes *uprobes, const struct probe_set_options *options);
void probe_set_free(struct probe_set *set);

/* The programs get `arming` in their cookie. It fails if a probe does not reach the process. */
bool probe_set_arm(struct probe_set *set, uint32_t arming, GError **error);

/* A new set, armed for good. Returns NULL and sets `error` on failure. */
struct probe_set *probe_set_new_armed(struct uprobes *uprobes,
                                      const struct probe_set_options *options, GError **error);

/* Returns at once. The probes may still fire for a moment. */
void probe_set_disarm(struct probe_set *set);
