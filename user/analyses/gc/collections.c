#include "collections.h"

#include "rows.h"

#define NO_ROW G_MAXUINT
#define MAX_ROWS_BACK 4096 /* the collections that may begin while one runs in the background */

/* Beside those of enum gc_step. */
enum {
    STEP_CAUSE = GC_PAUSE_END + 1,
    STEP_HEAP_SIZE,
};

struct step {
    uint64_t time_ns;
    uint32_t pid;
    uint8_t step, generation;
    uint16_t series; /* two logs may have one PID */
    uint32_t stack;
    union {
        uint64_t wall_ns, heap_bytes;
        const char *reason;
    };
};

/* One process's steps, as they are replayed. */
struct replay {
    struct collection_tables *tables;
    uint32_t pid;
    uint64_t pause_start_ns; /* 0 outside a pause */
    uint64_t pause_wall_ns;
    uint64_t charged_to_ns; /* the pause up to here belongs to some collection */
    struct collection_row running[GENERATION_COUNT]; /* begun if it has a start */
    uint32_t pause_number, begun_in[GENERATION_COUNT];
    guint first_unsized; /* the rows from here on wait for the heap's size */
    struct pause_parts unclaimed[GENERATION_COUNT]; /* in pauses that nothing began or ended in */
    guint ended_last;                               /* in this pause */
};

GArray *collection_steps_new(Arena *arena)
{
    return ARENA_ROWS(arena, step);
}

void collection_steps_add(GArray *steps, const struct recording *recording,
                          const struct event *event)
{
    struct step step = {event->time_ns, event->pid, .series = (uint16_t)recording->log.series};

    if (event->kind == EVENT_GC) {
        step.step = (uint8_t)event->gc.step;
        step.generation = (uint8_t)MIN(event->gc.generation, GENERATION_COUNT - 1);
        step.wall_ns = event->time_ns + recording->log_wall_offset_ns;
    } else if (event->kind == EVENT_GC_CAUSE) {
        step.step = STEP_CAUSE;
        step.generation = (uint8_t)MIN(event->cause.generation, GENERATION_COUNT - 1);
        step.stack = event->cause.stack;
        step.reason =
            *event->cause.reason ? name_table_intern(recording->names, event->cause.reason) : "";
    } else {
        step.step = STEP_HEAP_SIZE;
        step.heap_bytes = MIN(event->heap_bytes, INT64_MAX);
    }
    g_array_append_val(steps, step);
}

static void add_part(struct pause_parts *parts, uint32_t pause, uint64_t ns)
{
    if (!parts->each.count || (pause != parts->last_pause && parts->each.count < MAX_DURATIONS))
        parts->each.count++;
    parts->last_pause = pause;
    saturating_add(&parts->each.ns[parts->each.count - 1], ns);
}

static void add_to_pauses(struct collection_row *row, uint32_t pause, uint64_t ns)
{
    add_part(&row->parts, pause, ns);
    saturating_add(&row->pause_ns, ns);
}

static void charge(struct replay *replay, struct collection_row *row, uint64_t time_ns)
{
    if (replay->pause_start_ns)
        add_to_pauses(row, replay->pause_number, saturating_span(replay->charged_to_ns, time_ns));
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

static void add_pause(const struct replay *replay, uint64_t start_ns, uint64_t length_ns,
                      uint64_t wall_ns)
{
    g_array_append_vals(replay->tables->pauses,
                        &(struct pause_row){replay->pid, start_ns, length_ns, wall_ns}, 1);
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
        add_part(&replay->unclaimed[generation], replay->pause_number, length_ns);
    add_pause(replay, replay->pause_start_ns, length_ns, replay->pause_wall_ns);
    replay->pause_start_ns = 0;
}

static void end_collection(struct replay *replay, const struct step *step)
{
    struct collection_row *row = &replay->running[step->generation];
    const struct pause_parts *unclaimed = &replay->unclaimed[step->generation];

    charge(replay, row, step->time_ns);

    bool is_background = replay->begun_in[step->generation] != replay->pause_number ||
                         (replay->pause_number && !replay->pause_start_ns);

    row->kind = is_background ? "background" : "blocking";
    /* One that ends in the background has had its last pause on the way. */
    for (uint32_t i = 0; !replay->pause_start_ns && i < unclaimed->each.count; i++)
        add_to_pauses(row, row->parts.last_pause + 1, unclaimed->each.ns[i]);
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

static void begin_collection(struct replay *replay, const struct step *step)
{
    uint64_t start_ns = replay->pause_start_ns ? replay->charged_to_ns : step->time_ns;

    replay->running[step->generation] =
        (struct collection_row){step->pid, step->generation, start_ns,
                                step->wall_ns - (step->time_ns - start_ns), .reason = ""};
    replay->begun_in[step->generation] = replay->pause_number;
    replay->unclaimed[step->generation] = (struct pause_parts){0};
}

static void note_heap_size(struct replay *replay, uint64_t bytes)
{
    GArray *rows = replay->tables->collections;

    for (; replay->first_unsized < rows->len; replay->first_unsized++)
        g_array_index(rows, struct collection_row, replay->first_unsized).heap_bytes = bytes;
}

static void replay_step(struct replay *replay, const struct step *step)
{
    struct collection_row *row = &replay->running[step->generation];

    switch (step->step) {
    case GC_PAUSE_BEGIN:
        replay->pause_start_ns = replay->charged_to_ns = step->time_ns;
        replay->pause_wall_ns = step->wall_ns;
        replay->pause_number++;
        replay->first_unsized = replay->tables->collections->len;
        replay->ended_last = NO_ROW;
        break;
    case GC_COLLECTION_BEGIN:
        begin_collection(replay, step);
        break;
    case STEP_CAUSE:
        row->reason = step->reason;
        row->stack = step->stack;
        break;
    case STEP_HEAP_SIZE:
        note_heap_size(replay, step->heap_bytes);
        break;
    case GC_COLLECTION_END:
        /* With no sign of a pause so far, it has begun inside one. */
        if (row->start_ns && !replay->pause_number) {
            add_to_pauses(row, 0, saturating_span(row->start_ns, step->time_ns));
            add_pause(replay, row->start_ns, row->pause_ns, row->wall_ns);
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
        return order_of(process_of(a), process_of(b));
    return order_of(a->time_ns, b->time_ns);
}

struct collection_tables collection_steps_replay(GArray *steps)
{
    struct collection_tables tables = {ROWS_OF(collection_row), ROWS_OF(pause_row)};
    struct replay replay = {0};

    g_array_sort(steps, compare_steps);
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);

        if (i == 0 || process_of(step) != process_of(step - 1))
            replay = (struct replay){.tables = &tables,
                                     .pid = step->pid,
                                     .ended_last = NO_ROW,
                                     .first_unsized = tables.collections->len};
        replay_step(&replay, step);
        if (i + 1 == steps->len || process_of(step) != process_of(step + 1))
            end_replay(&replay, step);
    }
    rows_sort(tables.collections, KEY(collection_row, start_ns, SMALLEST_FIRST));
    return tables;
}

const struct collection_row *collection_at(const GArray *collections, uint32_t pid,
                                           uint32_t generation, uint64_t time_ns)
{
    const struct collection_row *rows = (void *)collections->data;
    guint begun = 0;

    for (guint later = collections->len; begun < later;) {
        guint middle = begun + (later - begun) / 2;

        if (rows[middle].start_ns <= time_ns)
            begun = middle + 1;
        else
            later = middle;
    }
    for (guint back = 1; back <= MIN(begun, MAX_ROWS_BACK); back++) {
        if (rows[begun - back].pid == pid && rows[begun - back].generation == generation)
            return &rows[begun - back];
    }
    return NULL;
}
