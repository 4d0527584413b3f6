/* Lifetimes. The other sources tell the follower of new objects, and this one lets it look at the
 * heap while a collector waits in its probe (bpf/heap.bpf.c). See docs/lifetime.md. */
#include "lifetime/follower.h"
#include "source.h"

#include <allocbpf/units.h>
#include <heap.skel.h>
#include <inttypes.h>

#define PATIENCE_NS (250 * NS_PER_MS)
#define EXACT_PATIENCE_NS (3 * NS_PER_S) /* the ring may be full of new stacks to name first */
#define GENERATIONS 3

struct lifetime_watch {
    const struct source_context *context;
    struct target *target;
    struct probe_set *probes;
    volatile struct heap_hold *hold;
    uint64_t number;                /* of the last RECORD_HEAP */
    uint64_t pauses;                /* so far, and 1 more */
    uint64_t begun_in[GENERATIONS]; /* for each collection that is running, its pause; else 0 */
};

SOURCE_PROGRAM(heap_bpf)

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_LIFETIME;
}

static bool is_held(void *pointer)
{
    const struct lifetime_watch *watch = pointer;

    watch->hold->progress_ns = now_ns();
    return watch->hold->waiting == watch->number;
}

static void disarm(void *pointer)
{
    struct lifetime_watch *watch = pointer;

    watch->hold->answered = UINT64_MAX; /* nobody need wait */
    g_clear_pointer(&watch->probes, probe_set_free);
}

static void release(void *pointer)
{
    struct lifetime_watch *watch = pointer;

    g_clear_pointer(&watch->target->follower, follower_free);
    g_free(watch);
}

static void *arm(const struct source_context *context, void *skeleton, struct target *target,
                 GError **error)
{
    struct heap_bpf *program = skeleton;
    struct lifetime_watch *watch = g_new0(struct lifetime_watch, 1);
    bool is_exact = context->config->modes & MODE_EXACT;

    *watch = (struct lifetime_watch){context, target, .hold = &program->bss->holds[target->index],
                                     .pauses = 1};
    *watch->hold = (struct heap_hold){.patience_ns = is_exact ? EXACT_PATIENCE_NS : PATIENCE_NS};
    watch->probes = source_arm(context, program->obj, target, 1U << PROBE_HEAP, error);
    if (!watch->probes) {
        release(watch);
        return NULL;
    }
    target->follower = follower_new(&(struct follower_options){
        (uint32_t)target->pid, target->runtime, context->sink, is_exact, now_ns(), is_held, watch});
    return watch;
}

static void note_step(struct lifetime_watch *watch, const struct gc_record *record)
{
    uint64_t *begun_in = &watch->begun_in[MIN(record->generation, GENERATIONS - 1)];

    if (record->step == GC_PAUSE_BEGIN)
        watch->pauses++;
    else if (record->step != GC_PAUSE_END)
        *begun_in = record->step == GC_COLLECTION_BEGIN ? watch->pauses : 0;
}

/* It is the youngest that is running. If none is, it began in the background before we did. */
static struct heap_moment moment_of(const struct lifetime_watch *watch,
                                    const struct heap_record *record)
{
    uint32_t generation = 0;

    while (generation < MIN(watch->target->runtime->oldest_generation, GENERATIONS - 1) &&
           !watch->begun_in[generation])
        generation++;
    return (struct heap_moment){generation, watch->begun_in[generation] != watch->pauses,
                                record->subject};
}

static void answer(struct lifetime_watch *watch, const struct heap_record *record)
{
    struct follower *follower = watch->target->follower;
    struct heap_moment moment = moment_of(watch, record);
    uint64_t time_ns = record->header.time_ns;
    bool wants_moves = false;

    if (record->number != watch->number + 1)
        follower_lose(follower, GENERATIONS, time_ns);
    watch->number = record->number;
    if (record->has_marked)
        wants_moves = follower_judge(follower, &moment, time_ns);
    else
        follower_relocate(follower, &moment, time_ns);
    watch->hold->wants_moves = wants_moves;
    watch->hold->answered = record->number;
}

static void consume(void *pointer, const struct record_header *record)
{
    struct lifetime_watch *watch = pointer;

    if (record->kind == RECORD_PLACED)
        follower_place(watch->target->follower, (const struct placed_record *)record);
    else if (record->kind == RECORD_GC)
        note_step(watch, (const struct gc_record *)record);
    else if (record->kind == RECORD_HEAP && watch->probes &&
             !((const struct heap_record *)record)->is_for_snapshot)
        answer(watch, (const struct heap_record *)record);
    else if (record->kind == RECORD_UNLOAD)
        follower_note_unload(watch->target->follower, record->time_ns);
}

static void tick(void *pointer)
{
    follower_thin(((struct lifetime_watch *)pointer)->target->follower);
}

static void warn(const struct lifetime_watch *watch, uint64_t objects, const char *reason)
{
    g_autofree char *text = g_strdup_printf(
        "%" PRIu64 " objects count as neither freed nor alive, since %s", objects, reason);

    source_warn(watch->context, watch->target, objects ? text : NULL);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    const struct lifetime_watch *watch = pointer;
    struct follower_losses losses = follower_losses(watch->target->follower);

    (void)progress;
    follower_flush(watch->target->follower, now_ns(), is_last);
    if (!is_last)
        return;
    warn(watch, losses.unheld,
         "allocbpf was too late for a collection that may have moved them. Give it more CPU.");
    warn(watch, losses.strays,
         "they were not where they should have been. Please report this as a bug.");
    warn(watch, losses.too_many,
         G_STRINGIFY(MAX_FOLLOWED_OBJECTS) " were being followed already. Leave out --exact.");
}

const struct source_ops lifetime_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .tick = tick,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
