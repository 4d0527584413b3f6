#include "holder_rows.h"

#include "line_rows.h"

static const struct {
    const char *key, *phrase;
} activities[HOLDER_ACTIVITIES] = {
    [HOLDER_UNKNOWN] = {"unknown", "holder not known"},
    [HOLDER_HANDOVER] = {"handover", "a waiter was woken, and had yet to run"},
    [HOLDER_RUNNING] = {"running", "held while running"},
    [HOLDER_LOCK] = {"lock", "held while waiting for another lock"},
    [HOLDER_IO] = {"io", "held during I/O"},
    [HOLDER_SLEEP] = {"sleep", "held while sleeping"},
    [HOLDER_GC] = {"gc", "held during a GC"},
    [HOLDER_WAIT] = {"wait", "held while blocked"},
    [HOLDER_AWAIT] = {"await", "held across an await, then released"},
};

/* Of one lock. */
struct account {
    uint64_t held_ns, given_ns;
    uint32_t unknown_stack; /* where the rest goes */
};

static enum holder_activity activity_of(struct site_key key)
{
    return key.detail & ((1U << ACTIVITY_BITS) - 1);
}

static struct holder_row row_of(const struct report *report, const struct named_lock *lock,
                                struct site_key key, uint64_t ns)
{
    enum holder_activity activity = activity_of(key);
    struct located_frame frame = name_table_charged(report->names, key.stack, NULL);

    return (struct holder_row){{key.pid,
                                key.stack,
                                lock->title,
                                {.ns = ns},
                                .labels = site_labels_of(report->recording, key)},
                               lock->name,
                               lock->label,
                               activities[activity].key,
                               activities[activity].phrase,
                               frame.name,
                               frame.location->file,
                               frame.location->line};
}

static void add_row(struct report *report, GArray *rows, const struct named_lock *lock,
                    struct site_key key, uint64_t ns)
{
    if (!ns || !filter_keeps(report->filter, key))
        return;

    struct holder_row row = row_of(report, lock, key, ns);

    g_array_append_val(rows, row);
}

static int compare_rows(const void *left, const void *right, void *names)
{
    int order = rows_compare(left, right,
                             ORDER(KEY(holder_row, label, ALPHABETICAL),
                                   KEY(holder_row, activity, ALPHABETICAL),
                                   KEY(holder_row, line, SMALLEST_FIRST)));

    return order ? order : site_rows_compare_names(left, right, names);
}

/* Rows that are equal may differ in their callers' lines, which the stack then keeps. */
void holder_rows_join(const struct report *report, GArray *rows)
{
    guint kept = 0;

    g_array_sort_with_data(rows, compare_rows, (void *)report->names);
    FOR_EACH_ROW (const struct holder_row, row, rows) {
        struct holder_row *last = kept ? row_at(rows, kept - 1) : NULL;

        if (last && !compare_rows(last, row, (void *)report->names)) {
            last->site.stack = name_table_join(report->names, last->site.stack, row->site.stack);
            site_row_add(last, row);
        } else {
            g_array_index(rows, struct holder_row, kept++) = *row;
        }
    }
    g_array_set_size(rows, kept);
    rows_sort(rows, KEY(holder_row, site.amount, HEAVIEST_FIRST));
}

GArray *holder_rows_by_line(const struct report *report, const GArray *rows)
{
    GArray *lines =
        g_array_append_vals(ARENA_ROWS(report->arena, holder_row), rows->data, rows->len);

    FOR_EACH_ROW (struct holder_row, row, lines) {
        const char *place = line_place(report, row->file, row->line);

        if (row->activity == activities[HOLDER_UNKNOWN].key ||
            row->activity == activities[HOLDER_HANDOVER].key)
            row->doing = row->phrase;
        else
            row->doing = report_text(report, *place ? "%s in %s (%s)" : "%s in %s%s", row->phrase,
                                     row->method, place);
    }
    rows_join(lines, rows_compare,
              ORDER(KEY(holder_row, site.pid, SMALLEST_FIRST), KEY(holder_row, label, ALPHABETICAL),
                    KEY(holder_row, doing, ALPHABETICAL)),
              site_row_add);
    rows_sort(lines, KEY(holder_row, site.amount, HEAVIEST_FIRST));
    return lines;
}

/* One for each lock. The caller frees them. */
static struct account *accounts_of(const struct report *report, GHashTable *held,
                                   const GArray *locks)
{
    const struct named_lock *first = (const void *)locks->data;
    struct account *accounts = g_new0(struct account, locks->len + 1);

    FOR_EACH_KEY (struct lock_cell, cell, held) {
        const struct named_lock *lock = lock_names_find(locks, report, cell->key);

        if (lock)
            saturating_add(&accounts[lock - first].held_ns, cell->amount.ns);
        if (lock && activity_of(cell->key) == HOLDER_UNKNOWN)
            accounts[lock - first].unknown_stack = cell->key.stack;
    }
    return accounts;
}

/* A wait is told when it ends, and its holders when they release. So where a segment or --to cuts a
 * wait, a lock may have more of those than waits, or fewer. Logs of Mono's own have none. */
GArray *holder_rows_new(struct report *report, GHashTable *held, const GArray *locks)
{
    const struct named_lock *first = (const void *)locks->data;
    g_autofree struct account *accounts = accounts_of(report, held, locks);
    GArray *rows = ARENA_ROWS(report->arena, holder_row);

    FOR_EACH_KEY (struct lock_cell, cell, held) {
        const struct named_lock *lock = lock_names_find(locks, report, cell->key);
        struct account *account = lock ? &accounts[lock - first] : NULL;
        uint64_t ns = cell->amount.ns;

        if (!lock)
            continue;
        if (account->held_ns > lock->wait_ns)
            ns = (uint64_t)((unsigned __int128)ns * lock->wait_ns / account->held_ns);
        saturating_add(&account->given_ns, ns);
        add_row(report, rows, lock, cell->key, ns);
    }
    FOR_EACH_ROW (const struct named_lock, lock, locks) {
        const struct account *account = &accounts[lock - first];

        add_row(
            report, rows, lock,
            (struct site_key){lock->pid, .type = lock->type_id, .stack = account->unknown_stack},
            saturating_span(account->given_ns, lock->wait_ns));
    }
    return rows;
}

struct held_locks {
    const GArray *locks;
    const struct account *accounts;
};

static void place(struct breakdown *breakdown, struct site_key key)
{
    static const struct placing holders = {"holders", {{"wait_ns", FACT_NS}}};
    const struct held_locks *all = breakdown->context;
    const struct named_lock *lock = lock_names_find(all->locks, breakdown->report, key);

    if (!lock)
        return;

    size_t number = (size_t)(lock - (const struct named_lock *)all->locks->data);
    bool is_rest = (key.detail & ALL_WAITS) == ALL_WAITS;

    if (is_rest)
        key = (struct site_key){key.pid, .stack = all->accounts[number].unknown_stack};

    struct holder_row row = row_of(breakdown->report, lock, key, 0);

    breakdown_keep(breakdown, lock->title, 2 * number + is_rest)->stack = key.stack;
    breakdown_place(breakdown, &holders, row);
}

void holders_break_down(struct report *report, const struct facts *facts, GHashTable *held,
                        const GArray *locks)
{
    static const struct breakdown_type type = {
        "holders", BY_WORK, place, {"holder"}, RULE_OF_WAITS};
    g_autofree struct account *accounts = accounts_of(report, held, locks);

    report_break_down(report, &type, facts, &(struct held_locks){locks, accounts});
}
