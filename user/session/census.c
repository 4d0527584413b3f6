#include "census.h"

#include "printable.h"

#include <allocbpf/units.h>

#define LEAST_RATE_NS (400 * NS_PER_MS)

static void tally_free(void *pointer)
{
    struct process_tally *tally = pointer;

    for (int label = 0; label < HOME_LABELS; label++)
        g_free(tally->home[label]);
    g_free(tally->name);
    g_free(tally->runtime);
    g_free(tally);
}

struct census *census_new(void)
{
    return g_memdup2(&(struct census){g_hash_table_new_full(NULL, NULL, NULL, tally_free)},
                     sizeof(struct census));
}

void census_free(struct census *census)
{
    if (!census)
        return;
    g_hash_table_unref(census->processes);
    g_clear_pointer(&census->ended, tally_free);
    g_free(census);
}

struct process_tally *census_find(struct census *census, uint32_t pid)
{
    if (!census->last || census->last->pid != pid)
        census->last = g_hash_table_lookup(census->processes, GUINT_TO_POINTER(pid));
    return census->last;
}

static void set_text(char **place, const char *text)
{
    g_free(*place);
    *place = printable(text);
}

static bool is_of(const struct process_tally *tally, const struct event *event)
{
    return tally && tally->pid == event->pid &&
           tally->identity.start_ticks == event->process.identity.start_ticks;
}

static void add_process(struct census *census, const struct event *event)
{
    struct process_tally *tally = census_find(census, event->pid);

    if (!is_of(tally, event)) {
        struct process_tally fresh = {event->pid, .identity = event->process.identity,
                                      .marked_ns = event->time_ns};

        tally = census->last = is_of(census->ended, event) ? g_steal_pointer(&census->ended)
                                                           : g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_insert(census->processes, GUINT_TO_POINTER(event->pid), tally);
    }
    set_text(&tally->name, event->process.name);
    set_text(&tally->runtime, event->process.runtime);
}

static void add_gc_step(struct process_tally *tally, const struct event *event)
{
    if (event->gc.step == GC_COLLECTION_BEGIN) {
        tally->collections[MIN(event->gc.generation, TALLIED_GENERATIONS - 1)]++;
    } else if (event->gc.step == GC_PAUSE_BEGIN) {
        tally->pause_start_ns = event->time_ns;
    } else if (event->gc.step == GC_PAUSE_END && tally->pause_start_ns) {
        uint64_t ns = event->time_ns - at_most(tally->pause_start_ns, event->time_ns);

        tally->pauses++;
        tally->pause_ns += ns;
        tally->longest_pause_ns = MAX(tally->longest_pause_ns, ns);
        tally->pause_start_ns = 0;
    }
}

static void add_to_process(struct process_tally *tally, const struct event *event)
{
    if (event->kind == EVENT_ALLOC) {
        tally->bytes += event->alloc.bytes;
        tally->objects += event->alloc.count;
    } else if (event->kind == EVENT_CPU) {
        tally->cpu_samples++;
    } else if (event->kind == EVENT_GC) {
        add_gc_step(tally, event);
    } else if (event->kind == EVENT_MEMORY) {
        tally->resident_bytes = memory_resident_bytes(&event->memory);
        tally->managed_bytes = (uint64_t)event->memory.pages[MEMORY_MANAGED] * MEMORY_PAGE_BYTES;
    } else if (event->kind == EVENT_MEMORY_LIMIT) {
        tally->limit_bytes = event->limit_bytes;
        tally->used_bytes = event->used_bytes;
    } else if (event->kind == EVENT_HOME) {
        for (int label = 0; label < HOME_LABELS; label++)
            set_text(&tally->home[label], event->home.values[label]);
    }
}

void census_add(struct census *census, const struct event *event)
{
    if (event->kind == EVENT_PROGRESS) {
        census->lost += event->progress.lost;
    } else if (event->kind == EVENT_PROCESS) {
        add_process(census, event);
    } else if (event->kind == EVENT_PROCESS_END) {
        g_clear_pointer(&census->ended, tally_free);
        census->ended = census_find(census, event->pid);
        census->last = NULL;
        g_hash_table_steal(census->processes, GUINT_TO_POINTER(event->pid));
    } else if (event->pid && census_find(census, event->pid)) {
        add_to_process(census->last, event);
    }
}

void process_tally_end_round(struct process_tally *tally, uint64_t time_ns)
{
    if (time_ns < tally->marked_ns + LEAST_RATE_NS)
        return;
    tally->bytes_per_s = (uint64_t)((double)(tally->bytes - tally->marked_bytes) *
                                    (double)NS_PER_S / (double)(time_ns - tally->marked_ns));
    tally->marked_bytes = tally->bytes;
    tally->marked_ns = time_ns;
}
