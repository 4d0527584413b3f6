#include "collections.h"

#include "saturate.h"

#define NO_ROW G_MAXUINT
#define STEPS_TO_SHED 400000

struct step {
    uint64_t time_ns;
    uint32_t pid;
    uint8_t step, generation;
    uint16_t series; /* two logs may have one PID */
};

/* A log keeps each thread's steps in order, but any thread may collect, so they are sorted first.
 */
struct collections {
    GArray *steps;
    uint16_t series;
    struct collection_sums shed;
};

/* One process's steps, as they are replayed. */
struct replay {
    struct collection_tables *tables;
    uint32_t pid;
    uint64_t pause_start_ns; /* 0 outside a pause */
    uint64_t charged_to_ns;  /* the pause up to here belongs to some collection */
    struct collection_row running[GENERATION_COUNT]; /* begun if it has a start */
    uint64_t pause_number, begun_in[GENERATION_COUNT];
    uint64_t unclaimed_ns[GENERATION_COUNT]; /* in pauses that nothing began or ended in */
    guint ended_last;                        /* in this pause */
};

struct collections *collections_new(void)
{
    struct collections *collections = g_new0(struct collections, 1);

    collections->steps = g_array_new(false, false, sizeof(struct step));
    return collections;
}

void collections_free(struct collections *collections)
{
    if (!collections)
        return;
    g_array_unref(collections->steps);
    g_free(collections);
}

void collections_consume(struct collections *collections, const struct event *event)
{
    if (event->kind == EVENT_SETTINGS)
        collections->series = (uint16_t)event->settings.series;
    if (event->kind != EVENT_GC)
        return;

    struct step step = {event->time_ns, event->pid, (uint8_t)event->gc.step,
                        (uint8_t)MIN(event->gc.generation, GENERATION_COUNT - 1),
                        collections->series};

    g_array_append_val(collections->steps, step);
}

static void charge(struct replay *replay, struct collection_row *row, uint64_t time_ns)
{
    if (replay->pause_start_ns)
        saturating_add(&row->pause_ns, saturating_span(replay->charged_to_ns, time_ns));
    replay->charged_to_ns = time_ns;
}

/* The youngest collection that began in this pause and goes on after it, or NULL. */
static struct collection_row *left_running(struct replay *replay)
{
    for (int generation = 0; generation < GENERATION_COUNT; generation++) {
        if (replay->running[generation].start_ns &&
            replay->begun_in[generation] == replay->pause_number)
            return &replay->running[generation];
    }
    return NULL;
}

static void add_pause(const struct replay *replay, uint64_t start_ns, uint64_t length_ns)
{
    g_array_append_vals(replay->tables->pauses,
                        &(struct pause_row){replay->pid, start_ns, length_ns}, 1);
}

static void end_pause(struct replay *replay, uint64_t time_ns)
{
    struct collection_tables *tables = replay->tables;
    uint64_t length_ns = saturating_span(replay->pause_start_ns, time_ns);
    struct collection_row *row = left_running(replay);

    if (!row && replay->ended_last != NO_ROW)
        row = &g_array_index(tables->collections, struct collection_row, replay->ended_last);
    if (row)
        charge(replay, row, time_ns);
    for (int generation = 0; !row && generation < GENERATION_COUNT; generation++)
        saturating_add(&replay->unclaimed_ns[generation], length_ns);
    add_pause(replay, replay->pause_start_ns, length_ns);
    replay->pause_start_ns = 0;
}

static void end_collection(struct replay *replay, const struct step *step)
{
    struct collection_row *row = &replay->running[step->generation];

    charge(replay, row, step->time_ns);
    /* One that ends in the background has had its last pause on the way. */
    if (!replay->pause_start_ns)
        saturating_add(&row->pause_ns, replay->unclaimed_ns[step->generation]);
    replay->ended_last = replay->tables->collections->len;
    g_array_append_vals(replay->tables->collections, row, 1);
    row->start_ns = 0;
}

/* The runtimes count a collection from its start. */
static void end_replay(struct replay *replay, const struct step *last)
{
    for (uint8_t generation = 0; generation < GENERATION_COUNT; generation++) {
        if (replay->running[generation].start_ns)
            end_collection(replay, &(struct step){last->time_ns, .generation = generation});
    }
}

static void replay_step(struct replay *replay, const struct step *step)
{
    struct collection_row *row = &replay->running[step->generation];

    switch (step->step) {
    case GC_PAUSE_BEGIN:
        replay->pause_start_ns = replay->charged_to_ns = step->time_ns;
        replay->pause_number++;
        replay->ended_last = NO_ROW;
        break;
    case GC_COLLECTION_BEGIN:
        *row = (struct collection_row){
            .pid = step->pid,
            .generation = step->generation,
            .start_ns = replay->pause_start_ns ? replay->charged_to_ns : step->time_ns,
        };
        replay->begun_in[step->generation] = replay->pause_number;
        replay->unclaimed_ns[step->generation] = 0;
        break;
    case GC_COLLECTION_END:
        /* With no sign of a pause so far, it has begun inside one. */
        if (row->start_ns && !replay->pause_number) {
            row->pause_ns = saturating_span(row->start_ns, step->time_ns);
            add_pause(replay, row->start_ns, row->pause_ns);
        }
        if (row->start_ns)
            end_collection(replay, step);
        break;
    default:
        if (replay->pause_start_ns)
            end_pause(replay, step->time_ns);
    }
}

static uint64_t process_of(const struct step *step)
{
    return (uint64_t)step->series << 32 | step->pid;
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;

    if (process_of(a) != process_of(b))
        return process_of(a) < process_of(b) ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static int compare_starts(const void *left, const void *right)
{
    const struct collection_row *a = left, *b = right;

    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static struct collection_tables replay_all(struct collections *collections)
{
    struct collection_tables tables = {g_array_new(false, false, sizeof(struct collection_row)),
                                       g_array_new(false, false, sizeof(struct pause_row)),
                                       collections->shed};
    struct replay replay = {0};

    g_array_sort(collections->steps, compare_steps);
    for (guint i = 0; i < collections->steps->len; i++) {
        const struct step *step = &g_array_index(collections->steps, struct step, i);

        if (i == 0 || process_of(step) != process_of(step - 1))
            replay = (struct replay){.tables = &tables, .pid = step->pid, .ended_last = NO_ROW};
        replay_step(&replay, step);
        if (i + 1 == collections->steps->len || process_of(step) != process_of(step + 1))
            end_replay(&replay, step);
    }
    g_array_sort(tables.collections, compare_starts);
    return tables;
}

static void add_up(struct collection_tables *tables)
{
    struct collection_sums *sums = &tables->sums;

    sums->count += tables->collections->len;
    for (guint i = 0; i < tables->collections->len; i++)
        sums->by_generation[g_array_index(tables->collections, struct collection_row, i)
                                .generation]++;
    sums->pauses += tables->pauses->len;
    for (guint i = 0; i < tables->pauses->len; i++) {
        uint64_t length_ns = g_array_index(tables->pauses, struct pause_row, i).length_ns;

        saturating_add(&sums->total_pause_ns, length_ns);
        sums->longest_pause_ns = MAX(sums->longest_pause_ns, length_ns);
    }
}

bool collections_shed(struct collections *collections)
{
    if (collections->steps->len < STEPS_TO_SHED)
        return false;

    struct collection_tables tables = replay_all(collections);

    add_up(&tables);
    collections->shed = tables.sums;
    g_array_set_size(collections->steps, 0);
    collection_tables_clear(&tables);
    return true;
}

struct collection_tables collections_tabulate(struct collections *collections,
                                              const struct recording *recording,
                                              struct sieve *sieve)
{
    struct collection_tables tables = replay_all(collections);
    struct collection_row *rows = (void *)tables.collections->data;
    struct pause_row *pauses = (void *)tables.pauses->data;
    guint kept_rows = 0, kept_pauses = 0;

    for (guint i = 0; i < tables.collections->len; i++) {
        if (recording_keeps_time(recording, rows[i].start_ns) &&
            sieve_keeps_process(sieve, rows[i].pid))
            rows[kept_rows++] = rows[i];
    }
    for (guint i = 0; i < tables.pauses->len; i++) {
        if (recording_keeps_time(recording, pauses[i].start_ns) &&
            sieve_keeps_process(sieve, pauses[i].pid))
            pauses[kept_pauses++] = pauses[i];
    }
    g_array_set_size(tables.collections, kept_rows);
    g_array_set_size(tables.pauses, kept_pauses);
    add_up(&tables);
    return tables;
}

void collection_tables_clear(struct collection_tables *tables)
{
    g_clear_pointer(&tables->collections, g_array_unref);
    g_clear_pointer(&tables->pauses, g_array_unref);
}
