#include "threads.h"

#include "word_keys.h"

#define FIRST_NAMING_ID (1U << 27) /* above any thread's id, and the tracks of a trace */
#define MAX_STEPS_BACK 1024        /* events come nearly in order */

struct naming {
    uint32_t pid, tid;
    const char *name; /* NULL until it is known */
};

struct renaming {
    uint64_t time_ns;
    uint32_t id;
};

struct threads {
    struct name_table *names;
    GArray *namings;     /* by id, less FIRST_NAMING_ID */
    GHashTable *history; /* event_thread -> a GArray of struct renaming, the earliest first */
};

struct threads *threads_new(Arena *arena, struct name_table *names)
{
    struct threads threads = {names, ARENA_ROWS(arena, naming),
                              arena_map(arena, (GDestroyNotify)g_array_unref)};

    return ARENA_COPY(arena, threads);
}

/* NULL for a thread's own id. */
static struct naming *naming_of(const struct threads *threads, uint32_t id)
{
    return id - FIRST_NAMING_ID < threads->namings->len
               ? &g_array_index(threads->namings, struct naming, id - FIRST_NAMING_ID)
               : NULL;
}

static GArray *find_history(const struct threads *threads, uint32_t pid, uint32_t tid)
{
    return g_hash_table_lookup(threads->history, GSIZE_TO_POINTER((uint64_t)pid << 32 | tid));
}

static uint32_t id_in(const GArray *history, guint index)
{
    return g_array_index(history, struct renaming, index).id;
}

/* How many of its renamings have happened by then. */
static guint count_by(const GArray *history, uint64_t time_ns)
{
    guint count = history->len;

    while (count && history->len - count < MAX_STEPS_BACK &&
           g_array_index(history, struct renaming, count - 1).time_ns > time_ns)
        count--;
    return count;
}

static uint32_t id_at(const GArray *history, uint64_t time_ns)
{
    guint count = count_by(history, time_ns);

    return id_in(history, count ? count - 1 : 0);
}

static uint32_t add_naming(struct threads *threads, const struct event *event, const char *name)
{
    g_array_append_vals(threads->namings, &(struct naming){event->pid, event->tid, name}, 1);
    return FIRST_NAMING_ID + threads->namings->len - 1;
}

static GArray *history_of(struct threads *threads, const struct event *event)
{
    GArray *history = find_history(threads, event->pid, event->tid);

    if (history)
        return history;
    history = g_array_sized_new(false, false, sizeof(struct renaming), 1);
    g_array_append_vals(history,
                        &(struct renaming){event->time_ns, add_naming(threads, event, NULL)}, 1);
    g_hash_table_insert(threads->history, GSIZE_TO_POINTER(event_thread(event)), history);
    return history;
}

void threads_add_name(struct threads *threads, const struct event *event)
{
    const char *name = name_table_intern(threads->names, event->name.text);
    GArray *history = history_of(threads, event);
    struct naming *first = naming_of(threads, id_in(history, 0));
    struct renaming renaming = {event->time_ns};

    first->name = first->name ? first->name : name;
    if (naming_of(threads, id_at(history, event->time_ns))->name == name)
        return;
    for (guint back = 1; !renaming.id && back <= MIN(history->len, MAX_STEPS_BACK); back++) {
        if (naming_of(threads, id_in(history, history->len - back))->name == name)
            renaming.id = id_in(history, history->len - back);
    }
    renaming.id = renaming.id ? renaming.id : add_naming(threads, event, name);
    g_array_insert_val(history, count_by(history, event->time_ns), renaming);
}

uint32_t threads_naming_of(struct threads *threads, const struct event *event)
{
    return id_at(history_of(threads, event), event->time_ns);
}

uint32_t threads_naming_at(const struct threads *threads, uint32_t pid, uint32_t tid,
                           uint64_t time_ns, bool prefers_own)
{
    const GArray *history = find_history(threads, pid, tid);
    uint32_t id = history ? id_at(history, time_ns) : tid;

    return history && prefers_own && id == id_in(history, 0) ? tid : id;
}

uint32_t threads_real_id(const struct threads *threads, uint32_t tid)
{
    const struct naming *naming = naming_of(threads, tid);

    return naming ? naming->tid : tid;
}

static const char *name_of(const struct naming *naming)
{
    return naming && naming->name ? naming->name : NAME_UNKNOWN;
}

const char *threads_name(const struct threads *threads, uint32_t pid, uint32_t tid)
{
    const GArray *history = find_history(threads, pid, tid);

    return name_of(naming_of(threads, history ? id_in(history, history->len - 1) : tid));
}

const char *threads_nth_name(const struct threads *threads, uint32_t pid, uint32_t tid, guint n)
{
    const GArray *history = find_history(threads, pid, tid);

    if (n >= (history ? history->len : 1))
        return NULL;
    return name_of(naming_of(threads, history ? id_in(history, n) : tid));
}
