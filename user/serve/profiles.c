#include "profiles.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define FRESH_NS (2 * NS_PER_S)
#define PATIENCE_NS (10 * NS_PER_S)
#define PAGE_NS (300 * NS_PER_S)
#define MAX_PAGE_BYTES (8 * MIB)   /* of pieces */
#define MAX_TOTAL_BYTES (16 * MIB) /* then it counts from 0 again, as after a restart */
#define MAX_TOTALS_BYTES (128 * MIB)

enum {
    KIND_ALLOCS,
    KIND_MUTEX,
    TOTALED_KINDS,
};

static const struct profile_kind kinds[] = {
    [KIND_ALLOCS] = {"allocs", {"bytes", "live"}, "bytes"},
    [KIND_MUTEX] = {"mutex", {"wait"}, "wait"},
    {"heap", {"bytes", "live"}, "live"},
    {"profile", {"cpu"}, "cpu", 30},
};

/* Adds up the pieces that come. */
struct total {
    uint32_t pid;
    struct pprof *pprof;
    struct pprof_period period;
};

struct process_totals {
    struct total totals[TOTALED_KINDS];
    uint64_t seen_ns;
};

struct profiles {
    const struct settings *settings;
    void (*wish)(void);
    GMutex lock;
    GCond has_piece;
    struct results *results; /* of the last piece, like the next two */
    const struct report *report;
    uint64_t end_ns;
    GHashTable *processes; /* PID, or 0 for all -> struct process_totals */
    GPtrArray *passing;    /* struct total, of requests with `seconds` */
    GQueue pieces, piece_ends;
    size_t piece_bytes, most_total_bytes;

    GMutex page_lock; /* for the rest. A page takes long, and only one is made at a time */
    GBytes *page;
    uint64_t page_end_ns;
};

const struct profile_kind *profile_kind_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!strcmp(name, kinds[i].name))
            return &kinds[i];
    }
    return NULL;
}

static struct total total_of(const struct profile_kind *kind, uint32_t pid)
{
    const struct metric *metrics[G_N_ELEMENTS(kind->metrics)] = {0};

    for (size_t i = 0; kind->metrics[i]; i++)
        metrics[i] = metric_named(kind->metrics[i]);
    return (struct total){pid, pprof_new(metrics, true)};
}

static void free_totals(void *pointer)
{
    struct process_totals *process = pointer;

    for (int kind = 0; kind < TOTALED_KINDS; kind++)
        pprof_free(process->totals[kind].pprof);
    g_free(process);
}

struct profiles *profiles_new(const struct settings *settings, void (*wish)(void))
{
    struct profiles *profiles = g_new0(struct profiles, 1);

    profiles->settings = settings;
    profiles->wish = wish;
    profiles->processes = g_hash_table_new_full(NULL, NULL, NULL, free_totals);
    profiles->passing = g_ptr_array_new();
    g_mutex_init(&profiles->lock);
    g_mutex_init(&profiles->page_lock);
    g_cond_init(&profiles->has_piece);
    return profiles;
}

static void add_flow(struct total *total, const struct report *report)
{
    pprof_add(total->pprof, report, (struct pprof_share){total->pid, .flow = 1});
    period_extend(&total->period, report);
}

static void add_level(const struct profiles *profiles, const struct total *total, int factor)
{
    pprof_add(total->pprof, profiles->report, (struct pprof_share){total->pid, .level = factor});
}

static void add_to_totals(struct profiles *profiles, uint32_t pid)
{
    struct process_totals *process = find_or_add_word(profiles->processes, pid, sizeof(*process));

    if (process->seen_ns == profiles->end_ns) /* it has called exec */
        return;
    process->seen_ns = profiles->end_ns;
    for (int kind = 0; kind < TOTALED_KINDS; kind++) {
        struct total *total = &process->totals[kind];

        if (!total->pprof || pprof_bytes(total->pprof) > profiles->most_total_bytes) {
            pprof_free(total->pprof);
            *total = total_of(&kinds[kind], pid);
        }
        add_flow(total, profiles->report);
    }
}

/* If they take too much together, the largest start again. */
static size_t most_total_bytes(const struct profiles *profiles)
{
    g_autoptr(GList) processes = g_hash_table_get_values(profiles->processes);
    size_t sum = 0, largest = 0;

    for (const GList *each = processes; each; each = each->next) {
        for (int kind = 0; kind < TOTALED_KINDS; kind++) {
            size_t bytes = pprof_bytes(((struct process_totals *)each->data)->totals[kind].pprof);

            sum += bytes;
            largest = MAX(largest, bytes);
        }
    }
    return sum > MAX_TOTALS_BYTES ? largest * 3 / 4 : MAX_TOTAL_BYTES;
}

/* A piece lists every process that is armed, and no other has anything to add up. */
static gboolean has_ended(G_GNUC_UNUSED void *pid, void *process, void *profiles)
{
    return ((struct process_totals *)process)->seen_ns != ((struct profiles *)profiles)->end_ns;
}

static void keep_for_page(struct profiles *profiles, GBytes *piece)
{
    g_queue_push_tail(&profiles->pieces, g_bytes_ref(piece));
    g_queue_push_tail(&profiles->piece_ends, GSIZE_TO_POINTER(profiles->end_ns));
    profiles->piece_bytes += g_bytes_get_size(piece);
    while (profiles->pieces.length > 1 &&
           (profiles->piece_bytes > MAX_PAGE_BYTES ||
            GPOINTER_TO_SIZE(profiles->piece_ends.head->data) + PAGE_NS < profiles->end_ns)) {
        g_autoptr(GBytes) oldest = g_queue_pop_head(&profiles->pieces);

        g_queue_pop_head(&profiles->piece_ends);
        profiles->piece_bytes -= g_bytes_get_size(oldest);
    }
}

void profiles_add(struct profiles *profiles, GBytes *piece, struct results *results,
                  uint64_t end_ns)
{
    const struct report *report = results_report(results, served_pprof_format());
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&profiles->lock);

    results_free(profiles->results);
    profiles->results = results;
    profiles->report = report;
    profiles->end_ns = end_ns;
    profiles->most_total_bytes = most_total_bytes(profiles);
    add_to_totals(profiles, 0);
    FOR_EACH_ROW (const struct process_row, process, report->processes)
        add_to_totals(profiles, process->pid);
    g_hash_table_foreach_remove(profiles->processes, has_ended, profiles);
    for (guint i = 0; i < profiles->passing->len; i++)
        add_flow(profiles->passing->pdata[i], report);
    keep_for_page(profiles, piece);
    g_cond_broadcast(&profiles->has_piece);
}

/* Returns false at the deadline. */
static bool wait_for_piece(struct profiles *profiles, uint64_t deadline_ns)
{
    return g_cond_wait_until(&profiles->has_piece, &profiles->lock,
                             (gint64)(deadline_ns / NS_PER_US));
}

/* With the lock. */
static bool reach(struct profiles *profiles, uint64_t time_ns, GError **error)
{
    while (now_ns() < time_ns)
        wait_for_piece(profiles, time_ns + NS_PER_US);

    uint64_t deadline_ns = now_ns() + PATIENCE_NS;

    while (profiles->end_ns < time_ns) {
        profiles->wish();
        if (!wait_for_piece(profiles, deadline_ns))
            return fail(error, ERROR_FAILED, "the recording does not answer. Try again.");
    }
    return true;
}

static const struct metric *shown_of(const struct report *report, const struct profile_kind *kind,
                                     GError **error)
{
    const struct metric *first = metric_named(kind->metrics[0]);
    struct lack lack;

    if (report_stacks(report, kind->shown))
        return metric_named(kind->shown);
    if (!report_lacks(report, first, NULL, &lack))
        return first;
    fail(error, ERROR_USAGE, "allocbpf is recording no %s: %s.", lack.subject, lack.advice);
    return NULL;
}

/* With the lock, and from the end of the last piece on. */
static GBytes *change_over(struct profiles *profiles, struct total total,
                           const struct metric *shown, unsigned seconds, GError **error)
{
    g_autoptr(Pprof) pprof = total.pprof;

    add_level(profiles, &total, -1);
    g_ptr_array_add(profiles->passing, &total);

    bool is_reached = reach(profiles, profiles->end_ns + seconds * NS_PER_S, error);

    g_ptr_array_remove_fast(profiles->passing, &total);
    add_level(profiles, &total, 1);
    return is_reached ? bytes_of_pprof(pprof, shown, total.period) : NULL;
}

static struct process_totals *totals_of(const struct profiles *profiles, uint32_t pid)
{
    return g_hash_table_lookup(profiles->processes, GUINT_TO_POINTER(pid));
}

GBytes *profiles_pprof(struct profiles *profiles, const struct profile_kind *kind, uint32_t pid,
                       unsigned seconds, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&profiles->lock);

    seconds = seconds ? seconds : kind->default_seconds;

    uint64_t age_ns = seconds || !totals_of(profiles, pid) ? 0 : FRESH_NS;
    const struct metric *shown =
        reach(profiles, now_ns() - age_ns, error) ? shown_of(profiles->report, kind, error) : NULL;

    if (!shown)
        return NULL;
    if (seconds)
        return change_over(profiles, total_of(kind, pid), shown, seconds, error);
    if (!totals_of(profiles, pid)) {
        fail(error, ERROR_USAGE, "process %u is not being recorded: see /targets.", pid);
        return NULL;
    }

    struct total *total =
        &totals_of(profiles, pid)->totals[kind == &kinds[KIND_MUTEX] ? KIND_MUTEX : KIND_ALLOCS];

    add_level(profiles, total, 1);

    GBytes *bytes = bytes_of_pprof(total->pprof, shown, total->period);

    add_level(profiles, total, -1);
    return bytes;
}

static void *copy_piece(const void *piece, G_GNUC_UNUSED void *unused)
{
    return g_bytes_ref((GBytes *)piece);
}

GBytes *profiles_page(struct profiles *profiles, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&profiles->page_lock);

    g_mutex_lock(&profiles->lock);

    bool is_reached = reach(profiles, now_ns() - FRESH_NS, error);
    g_autolist(GBytes) pieces = g_list_copy_deep(profiles->pieces.head, copy_piece, NULL);
    uint64_t end_ns = profiles->end_ns;

    g_mutex_unlock(&profiles->lock);
    if (is_reached && end_ns != profiles->page_end_ns) {
        struct rules rules = profiles->settings->rules;

        rules.view.is_for_diff = false;

        g_autoptr(Results) results = replay(pieces, &rules, &html_format);

        g_bytes_unref(profiles->page);
        profiles->page = bytes_of_report(results, &html_format);
        profiles->page_end_ns = end_ns;
    }
    return is_reached ? g_bytes_ref(profiles->page) : NULL;
}
