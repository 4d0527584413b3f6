/* What each thread did, from the scheduler, and how busy each core was. That is the kernel's own
 * account, in /proc/stat, which costs other processes' switches nothing and also knows of a core
 * that never switches. See docs/internals/scheduler.md. */
#include "sched/sched_source.h"

#include <unistd.h>

#define IDLE_FIELD 3                     /* and the next, which is idle with I/O under way */
#define CORE_READING_NS (80 * NS_PER_MS) /* so once for each tick, however many targets */

struct cores {
    uint64_t read_ns; /* 0 before the first reading */
    GArray *idle_ns;  /* by core; 0 for one that is not there */
};

/* From what follows "cpuN". It is never 0. */
static uint64_t idle_ns_in(char *fields)
{
    uint64_t ticks = 0;

    for (int field = 0; field <= IDLE_FIELD + 1; field++) {
        uint64_t number = g_ascii_strtoull(fields, &fields, 10);

        ticks += field >= IDLE_FIELD ? number : 0;
    }
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) + 1;
}

/* Emits a SPAN_CORE for each, since the last reading. */
static void read_cores(const struct source_state *state)
{
    struct cores *cores = state->source->shared;
    g_autofree char *text = NULL;
    uint64_t time_ns = now_ns(), length_ns = time_ns - cores->read_ns;

    if (!cores->idle_ns)
        cores->idle_ns = g_array_new(false, true, sizeof(uint64_t));
    g_file_get_contents("/proc/stat", &text, NULL, NULL);
    for (char *line = text; line && (line = strstr(line, "\ncpu"));) {
        guint cpu =
            (guint)at_most(g_ascii_strtoull(line + strlen("\ncpu"), &line, 10), MAX_CORES - 1);

        g_array_set_size(cores->idle_ns, MAX(cores->idle_ns->len, cpu + 1));

        uint64_t *counted = &g_array_index(cores->idle_ns, uint64_t, cpu), total = idle_ns_in(line);
        uint64_t idle_ns = MIN(total - MIN(*counted, total), length_ns);

        if (*counted)
            event_emit(state->sink, &(struct event){EVENT_SPAN, .time_ns = cores->read_ns,
                                                    .span = {SPAN_CORE, cpu, .ns = length_ns,
                                                             .busy_ns = length_ns - idle_ns}});
        /* The count moves in steps, so what does not fit waits for the next reading. */
        *counted = *counted ? *counted + idle_ns : total;
    }
    cores->read_ns = time_ns;
}

static void setup(struct source *source)
{
    sched_follow_run_queue(source);
}

static void clear(struct source *source)
{
    g_clear_pointer(&((struct cores *)source->shared)->idle_ns, g_array_unref);
}

static void tick(void *pointer)
{
    const struct source_state *state = pointer;
    const struct cores *cores = state->source->shared;

    if (now_ns() - cores->read_ns > CORE_READING_NS)
        read_cores(state);
}

static bool arm(void *pointer, GError **error G_GNUC_UNUSED)
{
    const struct source_state *state = pointer;
    struct sched_state *sched = source_peer(state, &sched_source);

    sched->states.spans = state->sink;
    tick(pointer);
    return true;
}

static void flush(void *state, bool is_last)
{
    if (is_last)
        read_cores(state);
}

const struct source_ops timeline_source = {
    .modes = MODE_TIMELINE,
    .uses = &sched_source,
    .shared_bytes = sizeof(struct cores),
    .setup = setup,
    .clear = clear,
    .arm = arm,
    .tick = tick,
    .flush = flush,
};
