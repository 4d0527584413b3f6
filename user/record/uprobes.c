#include "uprobes.h"

#include <allocbpf/error.h>
#include <allocbpf/flow.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU
/* Closing a link lifts its probes at once, and then sleeps for about 100 ms. */
#define MAX_CLOSING_THREADS 32
#define WAITING_CLOSES_PER_TARGET 16 /* more than the end of a recording brings */
#define FD_PATH_BYTES 32

/* libbpf 1.1 and the headers of Linux 6.1 do not know uprobe_multi. */
#define ATTACH_UPROBE_MULTI 48

struct multi_link_attributes {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, semaphores, cookies;
    uint32_t count, flags, pid, padding;
};

/* One of each takes the place of every program's own. */
static const struct shared_map {
    const char *name;
    enum bpf_map_type type;
    uint32_t key_bytes, value_bytes, entries, flags;
} shared_maps[SHARED_MAP_COUNT] = {
    [MAP_RING] = {"ring", BPF_MAP_TYPE_RINGBUF},
    [MAP_WAKEUP] = {"wakeup_ring", BPF_MAP_TYPE_RINGBUF, 0, 0, WAKEUP_RING_BYTES},
    [MAP_HOLD_STATE] = {"hold_state", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
                        sizeof(struct hold_state), 1, BPF_F_MMAPABLE},
    [MAP_LOST] = {"lost", BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t), sizeof(uint64_t), 1},
    [MAP_COLLECTORS] = {"collectors", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
                        sizeof(struct collector_state), MAX_TARGETS},
    [MAP_FLOW_TARGETS] = {"flow_targets", BPF_MAP_TYPE_HASH, sizeof(uint32_t),
                          sizeof(struct flow_target), MAX_TARGETS},
    [MAP_FLOW_TYPES] = {"flow_types", BPF_MAP_TYPE_LRU_HASH, sizeof(uint64_t),
                        sizeof(struct flow_type), 1},
    [MAP_RECENT_PROTOCOLS] = {"protocols", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
                              sizeof(struct recent_protocols), 1},
};

struct uprobes {
    int map_fds[SHARED_MAP_COUNT];
    uint32_t ring_bytes, max_targets;
    bool has_multi, has_flows;
    GThreadPool *closers;
};

/* One of the two kinds of link. */
struct link {
    int multi_fd;
    struct bpf_link *single;
};

struct probe_set {
    struct uprobes *uprobes;
    struct bpf_program *program;
    pid_t pid;
    const struct process *process;
    size_t count;
    const struct module *modules[MAX_POINTS_PER_TARGET];
    uint64_t offsets[MAX_POINTS_PER_TARGET];
    uint32_t rows[MAX_POINTS_PER_TARGET];
    GPtrArray *links; /* the busiest probe's first; NULL while disarmed */
};

static int create_multi_link(const struct multi_link_attributes *attributes)
{
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, attributes, sizeof(*attributes));
}

/* The first kernels with uprobe_multi took its PID for one thread's, and miss all the others. The
 * change that mended this also made a negative PID an invalid argument. */
static bool has_working_multi(void)
{
    const struct bpf_insn code[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {.sz = sizeof(options),
                                         .expected_attach_type = ATTACH_UPROBE_MULTI};
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, G_N_ELEMENTS(code), &options);
    const uint64_t offset = 0;
    struct multi_link_attributes attributes = {
        .program_fd = (uint32_t)fd,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t) "/",
        .offsets = (uintptr_t)&offset,
        .count = 1,
    };

    if (fd < 0)
        return false;

    bool is_there = create_multi_link(&attributes) < 0 && errno == EBADF;

    attributes.pid = UINT32_MAX;

    bool is_mended = create_multi_link(&attributes) < 0 && errno == EINVAL;

    close(fd);
    return is_there && is_mended;
}

void thread_make_real_time(void)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

static void close_uprobe_link(void *pointer)
{
    struct link *link = pointer;

    if (link->single)
        bpf_link__destroy(link->single);
    else
        close(link->multi_fd);
    g_free(link);
}

GPtrArray *uprobe_links_new(void)
{
    return g_ptr_array_new_with_free_func(close_uprobe_link);
}

static void close_in_real_time(void *links, void *unused G_GNUC_UNUSED)
{
    thread_make_real_time();
    g_ptr_array_unref(links);
}

static bool fail_in_kernel(const char *action, int cause, GError **error)
{
    if (cause == EPERM || (cause == EACCES && geteuid() != 0))
        return fail(error, ERROR_DENIED, "%s is not permitted", action);
    return fail(error, ERROR_FAILED,
                "%s failed: %s.\nRun allocbpf doctor, or set ALLOCBPF_DEBUG=1 for libbpf's own "
                "account.",
                action, g_strerror(cause));
}

struct uprobes *uprobes_new(const struct record_config *config, GError **error)
{
    uint32_t ring_bytes = config->ring_bytes, max_targets = config_max_targets(config);
    bool has_flows = config->modes & MODE_ASYNC;
    const uint32_t entries[SHARED_MAP_COUNT] = {[MAP_RING] = ring_bytes,
                                                [MAP_FLOW_TYPES] = has_flows ? MAX_FLOW_TYPES : 0,
                                                [MAP_RECENT_PROTOCOLS] =
                                                    has_flows ? max_targets : 0};
    struct uprobes *uprobes = g_new0(struct uprobes, 1);

    if (!g_getenv("ALLOCBPF_DEBUG"))
        libbpf_set_print(NULL);
    memset(uprobes->map_fds, -1, sizeof(uprobes->map_fds));
    for (int i = 0; i < SHARED_MAP_COUNT; i++) {
        const struct shared_map *map = &shared_maps[i];
        struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = map->flags};

        uprobes->map_fds[i] = bpf_map_create(map->type, map->name, map->key_bytes, map->value_bytes,
                                             entries[i] ? entries[i] : map->entries, &options);
        if (uprobes->map_fds[i] >= 0)
            continue;
        fail_in_kernel("loading BPF programs", -uprobes->map_fds[i], error);
        uprobes_free(uprobes);
        return NULL;
    }
    uprobes->ring_bytes = ring_bytes;
    uprobes->max_targets = max_targets;
    uprobes->has_flows = has_flows;
    uprobes->has_multi = has_working_multi();
    /* Keeps idle threads, which would otherwise be made anew for each sampling interval. */
    g_thread_pool_set_max_unused_threads(MAX_CLOSING_THREADS);
    uprobes->closers =
        g_thread_pool_new(close_in_real_time, NULL, MAX_CLOSING_THREADS, false, NULL);
    return uprobes;
}

void uprobes_free(struct uprobes *uprobes)
{
    if (!uprobes)
        return;
    if (uprobes->closers)
        g_thread_pool_free(uprobes->closers, false, true);
    for (int i = 0; i < SHARED_MAP_COUNT; i++) {
        close_if_open(uprobes->map_fds[i]);
    }
    g_free(uprobes);
}

int uprobes_map_fd(const struct uprobes *uprobes, enum shared_map_id map)
{
    return uprobes->map_fds[map];
}

void per_cpu_sum(int map_fd, uint32_t key, uint64_t *sums, size_t count)
{
    size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), 0);
    g_autofree uint64_t *values = g_new0(uint64_t, cpus * count);

    memset(sums, 0, count * sizeof(*sums));
    if (!cpus || bpf_map_lookup_elem(map_fd, &key, values))
        return;
    for (size_t i = 0; i < cpus * count; i++)
        sums[i % count] += values[i];
}

struct collector_state uprobes_collector(const struct uprobes *uprobes, uint32_t target)
{
    struct collector_state collector = {0};

    bpf_map_lookup_elem(uprobes->map_fds[MAP_COLLECTORS], &target, &collector);
    return collector;
}

uint64_t uprobes_lost(const struct uprobes *uprobes)
{
    uint64_t lost;

    per_cpu_sum(uprobes->map_fds[MAP_LOST], 0, &lost, 1);
    return lost;
}

bool uprobes_are_quick(const struct uprobes *uprobes)
{
    return uprobes->has_multi;
}

static uint32_t own_pid_namespace(void)
{
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
        return 0;
    return (uint32_t)status.st_ino;
}

static struct bpf_program *next_uprobe_program(const struct bpf_object *object,
                                               struct bpf_program *previous)
{
    struct bpf_program *program = bpf_object__next_program(object, previous);

    while (program && !g_str_has_prefix(bpf_program__section_name(program), "uprobe"))
        program = bpf_object__next_program(object, program);
    return program;
}

bool uprobes_load(const struct uprobes *uprobes, struct bpf_object_skeleton *skeleton,
                  unsigned source, GError **error)
{
    if (!skeleton)
        return fail_in_kernel("opening the BPF programs", errno, error);

    struct bpf_object *object = *skeleton->obj;
    const struct probe_settings settings = {own_pid_namespace(), uprobes->ring_bytes, source,
                                            uprobes->has_flows};
    int result = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
                                            &settings, sizeof(settings));

    if (!result)
        result = bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "points"),
                                          uprobes->max_targets * MAX_POINTS_PER_TARGET);
    for (int i = 0; !result && i < SHARED_MAP_COUNT; i++) {
        struct bpf_map *map = bpf_object__find_map_by_name(object, shared_maps[i].name);

        result = map ? bpf_map__reuse_fd(map, uprobes->map_fds[i]) : 0;
    }
    for (struct bpf_program *program = NULL;
         !result && uprobes->has_multi && (program = next_uprobe_program(object, program));)
        result = bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
    if (!result)
        result = bpf_object__load_skeleton(skeleton);
    return !result || fail_in_kernel("loading BPF programs", -result, error);
}

struct probe_set *probe_set_new(struct uprobes *uprobes, const struct probe_set_options *options)
{
    struct probe_set *set = g_new0(struct probe_set, 1);
    int points_fd = bpf_object__find_map_fd_by_name(options->object, "points");

    set->uprobes = uprobes;
    set->program = options->program ? options->program : next_uprobe_program(options->object, NULL);
    set->pid = options->pid;
    set->process = options->process;
    for (guint i = 0; i < MIN(options->probes->len, MAX_POINTS_PER_TARGET - options->first_point);
         i++) {
        const struct probe *probe = &g_array_index(options->probes, struct probe, i);
        uint32_t row = options->target * MAX_POINTS_PER_TARGET + options->first_point + i;

        if (probe->finders != options->finders || !(options->roles & 1U << probe->point.role))
            continue;
        bpf_map_update_elem(points_fd, &row, &probe->point, BPF_ANY);
        set->modules[set->count] = probe->module;
        set->offsets[set->count] = probe->file_offset;
        set->rows[set->count++] = row;
    }
    return set;
}

void probe_set_free(struct probe_set *set)
{
    if (!set)
        return;
    probe_set_disarm(set);
    g_free(set);
}

int uprobes_link(const struct uprobes *uprobes, const struct uprobe_points *points,
                 GPtrArray *links)
{
    struct link link = {0};
    char path[FD_PATH_BYTES];

    /* The file that the target runs, whatever has happened to its name. */
    g_snprintf(path, sizeof(path), "/proc/self/fd/%d", elf_image_fd(points->image));
    if (uprobes->has_multi) {
        link.multi_fd = create_multi_link(&(struct multi_link_attributes){
            .program_fd = (uint32_t)bpf_program__fd(points->program),
            .attach_type = ATTACH_UPROBE_MULTI,
            .path = (uintptr_t)path,
            .offsets = (uintptr_t)points->offsets,
            .semaphores = (uintptr_t)points->semaphores,
            .cookies = (uintptr_t)points->cookies,
            .count = (uint32_t)points->count,
            .pid = (uint32_t)points->pid,
        });
    } else {
        struct bpf_uprobe_opts options = {
            sizeof(options), points->semaphores ? *points->semaphores : 0, *points->cookies};

        link.single = bpf_program__attach_uprobe_opts(points->program, points->pid, path,
                                                      *points->offsets, &options);
        link.multi_fd = link.single ? 0 : -1;
    }
    if (link.multi_fd < 0)
        return errno;
    g_ptr_array_insert(links, 0, g_memdup2(&link, sizeof(link)));
    return 0;
}

/* Links the probes in [first, first + count), which are in one file. */
static int link_probes(struct probe_set *set, size_t first, size_t count, uint32_t arming)
{
    uint64_t cookies[MAX_POINTS_PER_TARGET];

    for (size_t i = 0; i < count; i++)
        cookies[i] = (uint64_t)arming << COOKIE_ARMING_SHIFT | set->rows[first + i];
    return uprobes_link(set->uprobes,
                        &(struct uprobe_points){set->program, set->pid, set->modules[first]->image,
                                                count, &set->offsets[first], cookies},
                        set->links);
}

/* A uprobe belongs to an inode. overlayfs gives a file a new one when it is first changed, while a
 * process goes on running the old one, to which no path leads. */
bool probe_check_placed(const struct process *process, const struct module *module,
                        uint64_t file_offset, GError **error)
{
    uint64_t address = 0;
    uint8_t stored = 0, running = 0;

    if (!elf_image_code_address_of(module->image, file_offset, &address) ||
        pread(elf_image_fd(module->image), &stored, 1, (off_t)file_offset) != 1 ||
        !process_read(process, module->bias + address, &running, 1) || running != stored)
        return true; /* a process that has ended runs nothing */
    return fail(error, ERROR_FAILED,
                "probes on %s do not reach it. It runs an older copy of that file, as happens on "
                "overlayfs after a chown, chmod or touch.\nRestart it, or launch it under allocbpf "
                "with --.",
                module->path);
}

bool probe_set_arm(struct probe_set *set, uint32_t arming, GError **error)
{
    probe_set_disarm(set);
    set->links = uprobe_links_new();
    /* Backwards, so that where links are slow the busiest probe is in place for the least time. */
    for (size_t end = set->count, first; end > 0; end = first) {
        first = end - 1;
        while (set->uprobes->has_multi && first && set->modules[first - 1] == set->modules[first])
            first--;

        int cause = link_probes(set, first, end - first, arming);

        if (!cause && (!set->process || probe_check_placed(set->process, set->modules[first],
                                                           set->offsets[first], error)))
            continue;
        probe_set_disarm(set);
        if (!cause)
            return false;
        if (cause == ESRCH)
            return fail(error, ERROR_FAILED,
                        "it has just exited.\nLaunch it under allocbpf with --.");
        return fail_in_kernel("arming a uprobe", cause, error);
    }
    return true;
}

struct probe_set *probe_set_new_armed(struct uprobes *uprobes,
                                      const struct probe_set_options *options, GError **error)
{
    struct probe_set *set = probe_set_new(uprobes, options);

    if (probe_set_arm(set, 0, error))
        return set;
    probe_set_free(set);
    return NULL;
}

void probe_set_disarm(struct probe_set *set)
{
    GPtrArray *links = g_steal_pointer(&set->links);

    if (links && g_thread_pool_unprocessed(set->uprobes->closers) <
                     WAITING_CLOSES_PER_TARGET * set->uprobes->max_targets)
        g_thread_pool_push(set->uprobes->closers, links, NULL);
    else if (links)
        g_ptr_array_unref(links);
}
