#include "registry.h"

#include "find_process.h"
#include "printable.h"
#include "process/container.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <unistd.h>

#define MAX_OPEN_PROCESSES 4096
#define MAX_NAMED_THREADS 65536 /* nothing tells us that one has ended */
/* Naming new code takes a megabyte or so in each process. Only the busiest few keep that. */
#define RECENT_PROCESSES 8
#define MAX_OWN_IDS (1U << 18)

struct registry {
    const struct source_context *context;
    struct record_config names_only;
    uint64_t own_stack_start;
    uint8_t key[16]; /* see program_of */

    /* The newest target of each PID. An older one stays at its index until its probes are done. */
    GHashTable *by_pid;
    struct target *by_index[MAX_TARGETS];
    unsigned last_index;
    pid_t recent[RECENT_PROCESSES];
    unsigned next_recent;
};

struct registry *registry_new(const struct source_context *context)
{
    struct registry *registry = g_new0(struct registry, 1);

    *registry = (struct registry){
        context,
        {.modes = context->config->modes & MODE_CPU, .symbols = context->config->symbols},
        proc_stack_start(getpid()),
        .by_pid = g_hash_table_new(NULL, NULL)};
    for (size_t i = 0; i < sizeof(registry->key); i++)
        registry->key[i] = (uint8_t)g_random_int();
    return registry;
}

void registry_free(struct registry *registry)
{
    g_hash_table_unref(registry->by_pid);
    g_free(registry);
}

static struct target *find(const struct registry *registry, pid_t pid)
{
    return g_hash_table_lookup(registry->by_pid, GINT_TO_POINTER(pid));
}

struct target *registry_at(const struct registry *registry, unsigned index)
{
    return index < MAX_TARGETS ? registry->by_index[index] : NULL;
}

void registry_remove(struct registry *registry, struct target *target)
{
    if (target->stacks && target->is_announced) {
        const char *problems[] = {target->runtime_problem, NULL};

        symbolizer_advance(target->symbolizer);
        stacks_name_late(target->stacks, true);
        problems[1] = symbolizer_perf_map_problem(target->symbolizer);
        for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
            if (problems[i])
                source_note(registry->context, target, EVENT_WARNING, "%s", problems[i]);
        }
    }
    if (find(registry, target->pid) == target)
        g_hash_table_remove(registry->by_pid, GINT_TO_POINTER(target->pid));
    if (target->index != NO_TARGET)
        registry->by_index[target->index] = NULL;
    stacks_free(target->stacks);
    if (target->catalog != registry->context->catalog)
        catalog_retire(target->catalog);
    g_hash_table_unref(target->thread_names);
    target_free(target);
}

static void insert(struct registry *registry, struct target *target)
{
    struct target *older = find(registry, target->pid);

    if (older && older->index == NO_TARGET)
        registry_remove(registry, older);
    target->thread_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    target->catalog = registry->context->catalog;
    if (registry->context->config->is_segmented)
        target->catalog = catalog_part_new(target->catalog);
    if (target->symbolizer)
        target->stacks = stacks_new(target->symbolizer, target->catalog);
    g_hash_table_insert(registry->by_pid, GINT_TO_POINTER(target->pid), target);
}

/* Indexes are used in turn, so that late records of a target that has ended find none. */
bool registry_add(struct registry *registry, struct target *target, GError **error)
{
    unsigned most = config_max_targets(registry->context->config);

    for (unsigned tried = 0; tried < most; tried++) {
        unsigned index = registry->last_index++ % most;

        if (registry->by_index[index])
            continue;
        target->index = index;
        target->is_picked = true;
        registry->by_index[index] = target;
        insert(registry, target);
        return true;
    }
    target_free(target);
    return fail(error, ERROR_FAILED,
                "%u processes are being recorded already, which is the limit.\n"
                "Pick the ones that matter with -n NAME.",
                most);
}

static struct target *open_sighted(struct registry *registry, const struct sighting *sighting,
                                   uint64_t start_ticks)
{
    const char *name = registry->context->name;
    bool may_open =
        sighting->stack_start && g_hash_table_size(registry->by_pid) < MAX_OPEN_PROCESSES;
    struct target *target =
        may_open ? target_open(sighting->pid, NULL, &registry->names_only, NULL) : NULL;

    /* It may have called exec since the sighting, and the new program's names would be wrong. */
    if (!target || target->stack_start != sighting->stack_start) {
        target_free(target);
        target = target_unreadable(sighting->pid, sighting->comm);
    }
    target->start_ticks = start_ticks;
    target->stack_start = sighting->stack_start;
    target->is_picked = !name || (target->process && process_has_name(target->process, name));
    insert(registry, target);
    return target;
}

struct target *registry_meet(struct registry *registry, const struct sighting *sighting)
{
    uint64_t start_ticks = sighting->start_ns / (NS_PER_S / sysconf(_SC_CLK_TCK));
    struct target *target = find(registry, sighting->pid);

    /* Until its exec, the launched command is a copy of allocbpf. */
    if (registry->context->is_launch && sighting->stack_start == registry->own_stack_start &&
        !strncmp(sighting->comm, program_invocation_short_name, strlen(sighting->comm)))
        return NULL;
    if (!target || start_ticks != target->start_ticks ||
        (sighting->stack_start && sighting->stack_start != target->stack_start)) {
        if (registry->context->config->is_all)
            return NULL;
        target = open_sighted(registry, sighting, start_ticks);
    }
    /* A host is known by its program's name only once it has loaded a runtime. */
    if (!target->is_picked && target->process && process_age_ns(target->process) < START_UP_NS) {
        process_refresh(target->process);
        target->is_picked = process_has_name(target->process, registry->context->name);
    }
    target->was_met_lately = target->is_picked;
    return target->is_picked ? target : NULL;
}

static void note_recent(struct registry *registry, pid_t pid)
{
    for (int i = 0; i < RECENT_PROCESSES; i++) {
        if (registry->recent[i] == pid)
            return;
    }

    pid_t *oldest = &registry->recent[registry->next_recent++ % RECENT_PROCESSES];
    const struct target *target = find(registry, *oldest);

    if (target && target->symbolizer && target->index == NO_TARGET)
        symbolizer_trim(target->symbolizer);
    *oldest = pid;
}

uint32_t registry_unwind(struct registry *registry, struct target *target,
                         const struct stack_sample *sample, const char *thread_name,
                         uint64_t time_ns)
{
    if (!target->stacks)
        return stacks_unknown(target->catalog);
    note_recent(registry, target->pid);
    if (time_ns > target->advanced_ns)
        target_advance(target);

    uint32_t id =
        stacks_to_leaf(target->stacks, sample, runtime_thread_work(target->runtime, thread_name));

    /* It is the unwinding that comes across a library that is new. */
    if (!target_find_runtime(target))
        return id;
    target->is_announced_as_met = false;
    return stacks_to_leaf(target->stacks, sample,
                          runtime_thread_work(target->runtime, thread_name));
}

/* An exec moves the stack. Its address would help to attack the process, so a log gets only a hash
 * of it, with a key that is never stored. */
static uint32_t program_of(const struct registry *registry, const struct target *target)
{
    g_autofree char *digest =
        g_compute_hmac_for_data(G_CHECKSUM_SHA256, registry->key, sizeof(registry->key),
                                (const uint8_t *)&target->stack_start, sizeof(target->stack_start));

    digest[8] = '\0';
    return target->stack_start ? (uint32_t)strtoul(digest, NULL, 16) >> 1 : 0;
}

static void tell_home(const struct registry *registry, const struct target *target,
                      uint64_t time_ns)
{
    g_auto(ProcessHome) home = process_home_of(target->pid);
    const char *texts[] = {[HOME_CONTAINER] = home.container,
                           [HOME_POD] = home.pod,
                           [HOME_NAMESPACE] = home.namespace,
                           [HOME_UNIT] = home.unit};
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    struct event event = {EVENT_HOME, (uint32_t)target->pid, .time_ns = time_ns};

    for (int label = 0; label < HOME_LABELS; label++) {
        g_ptr_array_add(values, printable(texts[label] ? texts[label] : ""));
        event.home.values[label] = values->pdata[label];
    }
    if (home.container || home.pod || home.unit)
        event_emit(registry->context->sink, &event);
}

void registry_announce(const struct registry *registry, struct target *target, uint64_t time_ns,
                       bool was_met)
{
    if (was_met && target->is_announced_as_met)
        return;

    struct event_process process = {target->name,
                                    target_runtime_name(target),
                                    {target->start_ticks, program_of(registry, target)},
                                    .is_only_sampled = was_met};

    event_emit(registry->context->sink, &(struct event){EVENT_PROCESS, (uint32_t)target->pid,
                                                        .time_ns = time_ns, .process = process});
    if (!was_met && (registry->context->config->is_all || registry->context->config->is_segmented))
        tell_home(registry, target, time_ns);
    target->is_announced = true;
    target->is_announced_as_met |= was_met;
}

void registry_name_thread(const struct registry *registry, struct target *target, uint32_t tid,
                          const char *name, uint64_t time_ns)
{
    const char *known = g_hash_table_lookup(target->thread_names, GUINT_TO_POINTER(tid));

    if (known && (!name || !strcmp(known, name)))
        return;

    g_autofree char *file = g_strdup_printf("task/%u/comm", tid);
    char *comm = name ? g_strdup(name) : proc_read(target->pid, file, NULL);
    g_autofree char *text = comm ? printable(name ? comm : g_strchomp(comm)) : NULL;

    if (g_hash_table_size(target->thread_names) >= MAX_NAMED_THREADS)
        g_hash_table_remove_all(target->thread_names);
    g_hash_table_insert(target->thread_names, GUINT_TO_POINTER(tid), comm ? comm : g_strdup(""));
    if (text)
        event_emit(registry->context->sink,
                   &(struct event){EVENT_THREAD_NAME, (uint32_t)target->pid, tid, time_ns,
                                   .name.text = text});
}

static bool has_ended(const struct target *target)
{
    return !target->was_met_lately && (target->process ? process_is_gone(target->process)
                                                       : proc_age_ns(target->pid) == UINT64_MAX);
}

bool registry_is_outgrown(const struct registry *registry, const struct target *target)
{
    return registry->context->config->is_segmented && catalog_size(target->catalog) > MAX_OWN_IDS;
}

void registry_sweep(struct registry *registry, bool is_last)
{
    g_autoptr(GList) targets = g_hash_table_get_values(registry->by_pid);

    for (const GList *each = targets; each; each = each->next) {
        struct target *target = each->data;

        if (target->index == NO_TARGET && (is_last || has_ended(target))) {
            if (!is_last && target->is_announced)
                event_emit(
                    registry->context->sink,
                    &(struct event){EVENT_PROCESS_END, (uint32_t)target->pid, .time_ns = now_ns()});
            registry_remove(registry, target);
            continue;
        }
        if (target->index == NO_TARGET && registry_is_outgrown(registry, target)) {
            registry_remove(registry, target); /* it is opened anew when it is next met */
            continue;
        }
        target->was_met_lately = false;
        if (target->stacks) {
            target_advance(target);
            stacks_name_late(target->stacks, false);
        }
    }
}
