#include "process_table.h"

#include "word_keys.h"

#include <inttypes.h>

#define FIRST_MADE_UP_KEY (1U << 23) /* above any PID of Linux */
#define MAX_STEPS_BACK 1024          /* events come nearly in order */
#define NEVER UINT64_MAX

/* The time from which a process has its PID. Probes may be slow to notice an exec that the CPU
 * clock has seen, so each has a time of its own. */
struct tenure {
    uint64_t sampled_ns, probed_ns;
    struct process_identity identity;
    guint row;
};

struct process_table {
    struct name_table *names;
    GArray *rows;
    GHashTable *numbers;   /* key -> its place among the rows, from 1 */
    GHashTable *tenures;   /* series and PID in one word -> a GArray of them, the earliest first */
    GHashTable *namesakes; /* see likeness_of -> a place among the rows, from 1 */
    bool has_made_up_keys;
};

struct process_table *process_table_new(Arena *arena, struct name_table *names)
{
    GHashTable *namesakes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct process_table table = {names, ARENA_ROWS(arena, process_row), arena_map(arena, NULL),
                                  arena_map(arena, (GDestroyNotify)g_array_unref),
                                  ARENA_KEEP(arena, namesakes, g_hash_table_unref)};

    return ARENA_COPY(arena, table);
}

GArray *process_table_rows(const struct process_table *table)
{
    return table->rows;
}

static struct process_row *process_at(const struct process_table *table, guint index)
{
    return &g_array_index(table->rows, struct process_row, index);
}

static void *word_of(uint32_t series, uint32_t pid)
{
    return GSIZE_TO_POINTER((uint64_t)series << 32 | pid);
}

/* All that two recordings of one process have in common. */
static char *likeness_of(const struct event *event)
{
    return g_strdup_printf("%u %" PRIu64 " %s", event->pid, event->process.identity.start_ticks,
                           event->process.name);
}

/* A process has no program in the middle of an exec. */
static bool is_same(struct process_identity a, struct process_identity b)
{
    return a.start_ticks == b.start_ticks && (a.program == b.program || !a.program || !b.program);
}

static struct tenure *find_tenure(const GArray *tenures, struct process_identity identity)
{
    for (guint back = 1; back <= MIN(tenures->len, MAX_STEPS_BACK); back++) {
        struct tenure *tenure = &g_array_index(tenures, struct tenure, tenures->len - back);

        if (is_same(tenure->identity, identity))
            return tenure;
    }
    return NULL;
}

/* That of the same process in an earlier recording, or else a new one. */
static guint row_for(struct process_table *table, const struct event_settings *settings,
                     const struct event *event)
{
    g_autofree char *likeness = likeness_of(event);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(table->namesakes, likeness));
    struct process_row row = {event->pid, event->pid, .runtime = "", .home = {"", "", "", ""}};

    /* Mono's logs tell a process's name only later. */
    if (number && process_at(table, number - 1)->series != settings->series &&
        !settings->is_from_mono)
        return number - 1;
    if (row.key >= FIRST_MADE_UP_KEY || process_table_find(table, row.key)) {
        row.key = FIRST_MADE_UP_KEY + table->rows->len;
        table->has_made_up_keys = true;
    }
    g_array_append_val(table->rows, row);
    g_hash_table_insert(table->numbers, GUINT_TO_POINTER(row.key),
                        GUINT_TO_POINTER(table->rows->len));
    return table->rows->len - 1;
}

static struct tenure *add_tenure(GArray *tenures, struct tenure tenure)
{
    guint at = tenures->len;

    while (at && tenures->len - at < MAX_STEPS_BACK &&
           g_array_index(tenures, struct tenure, at - 1).sampled_ns > tenure.sampled_ns)
        at--;
    g_array_insert_val(tenures, at, tenure);
    return &g_array_index(tenures, struct tenure, at);
}

static void describe(struct process_table *table, guint index, const struct event *event)
{
    struct process_row *row = process_at(table, index);
    const struct event_process *process = &event->process;

    /* Of one that has ended by the time that its sample is read, less is known. */
    if ((*row->runtime && !*process->runtime) ||
        (row->name && process->identity.start_ticks && !process->identity.program))
        return;
    row->name = name_table_intern(table->names, process->name);
    row->runtime = *process->runtime ? name_table_intern(table->names, process->runtime) : "";

    g_autofree char *label = g_strdup_printf("%s (%u)", row->name, row->pid);

    row->label = name_table_intern(table->names, label);
    g_hash_table_insert(table->namesakes, likeness_of(event), GUINT_TO_POINTER(index + 1));
}

uint32_t process_table_add(struct process_table *table, const struct event_settings *settings,
                           const struct event *event)
{
    void *word = word_of(settings->series, event->pid);
    GArray *tenures = g_hash_table_lookup(table->tenures, word);
    struct process_identity identity = event->process.identity;

    if (!tenures) {
        tenures = g_array_new(false, false, sizeof(struct tenure));
        g_hash_table_insert(table->tenures, word, tenures);
    }

    struct tenure *tenure = find_tenure(tenures, identity);

    if (!tenure)
        tenure = add_tenure(tenures, (struct tenure){event->time_ns, NEVER, identity,
                                                     row_for(table, settings, event)});
    tenure->identity.program = identity.program ? identity.program : tenure->identity.program;
    tenure->sampled_ns = MIN(tenure->sampled_ns, event->time_ns);
    if (!event->process.is_only_sampled)
        tenure->probed_ns = MIN(tenure->probed_ns, event->time_ns);
    process_at(table, tenure->row)->series = settings->series;
    describe(table, tenure->row, event);
    return process_at(table, tenure->row)->key;
}

void process_table_add_home(struct process_table *table, const struct event *event)
{
    guint number =
        GPOINTER_TO_UINT(g_hash_table_lookup(table->numbers, GUINT_TO_POINTER(event->pid)));

    for (int label = 0; number && label < HOME_LABELS; label++)
        process_at(table, number - 1)->home[label] =
            *event->home.values[label] ? name_table_intern(table->names, event->home.values[label])
                                       : "";
}

uint32_t process_table_key(const struct process_table *table, uint32_t series,
                           const struct event *event)
{
    const GArray *tenures = table->has_made_up_keys
                                ? g_hash_table_lookup(table->tenures, word_of(series, event->pid))
                                : NULL;

    if (!tenures)
        return event->pid;

    bool is_sampled = event->kind == EVENT_CPU || event->kind == EVENT_THREAD_NAME;
    const struct tenure *found = &g_array_index(tenures, struct tenure, tenures->len - 1);

    for (guint back = 1; back <= MIN(tenures->len, MAX_STEPS_BACK); back++) {
        const struct tenure *tenure = &g_array_index(tenures, struct tenure, tenures->len - back);
        uint64_t since_ns = is_sampled ? tenure->sampled_ns : tenure->probed_ns;

        found = since_ns == NEVER ? found : tenure;
        if (since_ns <= event->time_ns)
            break;
    }
    return process_at(table, found->row)->key;
}

const struct process_row *process_table_find(const struct process_table *table, uint32_t key)
{
    if (table->rows->len && process_at(table, 0)->key == key) /* mostly the only one */
        return process_at(table, 0);

    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(table->numbers, GUINT_TO_POINTER(key)));

    return number ? process_at(table, number - 1) : NULL;
}
