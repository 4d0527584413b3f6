#include "lock_names.h"

#include "line_rows.h"

#include <inttypes.h>

#define MAX_TWINS 20 /* of one type at one place. The rest share a row */

#define BY_TYPE KEY(named_lock, pid, SMALLEST_FIRST), KEY(named_lock, type, ALPHABETICAL)
#define BY_PLACE                                                                                   \
    KEY(named_lock, method, ALPHABETICAL), KEY(named_lock, file, ALPHABETICAL),                    \
        KEY(named_lock, line, SMALLEST_FIRST)
#define BY_ID KEY(named_lock, id, SMALLEST_FIRST)

static struct sort_key same_type[] = {BY_TYPE, {0}}, same_lock[] = {BY_TYPE, BY_ID, {0}},
                       same_place[] = {BY_TYPE, BY_PLACE, {0}};

static struct named_lock lock_of(const struct report *report, struct site_key key)
{
    return (struct named_lock){
        key.pid, key.detail >> ACTIVITY_BITS, name_table_type(report->names, key.type), "",
        "",      .type_id = key.type};
}

static void add_at_place(void *to, const void *from)
{
    struct named_lock *sum = to;

    saturating_add(&sum->wait_ns, ((const struct named_lock *)from)->wait_ns);
    sum->place_ns = sum->wait_ns;
}

static void add_place(void *to, const void *from)
{
    struct named_lock *sum = to;
    const struct named_lock *more = from;
    uint64_t wait_ns = sum->wait_ns;

    saturating_add(&wait_ns, more->wait_ns);
    if (more->place_ns > sum->place_ns)
        *sum = *more;
    sum->wait_ns = wait_ns;
}

/* How many rows from `first` on are equal to it. */
static guint run_at(const GArray *locks, guint first, struct sort_key *order)
{
    guint end = first + 1;

    while (end < locks->len && !rows_compare(row_at(locks, first), row_at(locks, end), order))
        end++;
    return end - first;
}

/* Of the locks of one type, of which one without an id comes first. The only lock of its type that
 * is no monitor goes by that type, and has the waits that could not be told apart. */
static void give_names(struct report *report, struct named_lock *of_type, guint count)
{
    const struct named_lock *last = &of_type[count - 1];
    bool is_alone = last->is_no_monitor && count == (of_type->id ? 1 : 2);

    if (is_alone) {
        of_type->method = last->method;
        of_type->file = last->file;
        of_type->line = last->line;
    }
    for (struct named_lock *lock = of_type; lock <= last; lock++)
        lock->name = !lock->id || is_alone
                         ? lock->type
                         : report_text(report, "%s #%" PRIu64, lock->type, lock->id);
}

static void give_labels(struct report *report, struct named_lock *twins, guint count)
{
    const char *title =
        *twins->method ? report_text(report, "%s in %s", twins->type, twins->method) : twins->type;
    const char *label = twins->line ? report_text(report, "%s (%s)", title,
                                                  line_place(report, twins->file, twins->line))
                                    : title;

    for (guint i = 0; i < count; i++) {
        struct named_lock *lock = &twins[i];

        lock->title = title;
        if (count == 1 || lock->name == lock->type) {
            lock->label = label;
        } else if (i < MAX_TWINS || count == MAX_TWINS + 1) {
            lock->label = report_text(report, "%s #%" PRIu64, label, lock->id);
        } else {
            lock->name = report_text(report, "%s (others)", lock->type);
            lock->label = report_text(report, "%s, %s", label,
                                      human_counted(count - MAX_TWINS, "other").text);
        }
    }
}

GArray *lock_names_new(struct report *report, GHashTable *waits)
{
    GArray *locks = ARENA_ROWS(report->arena, named_lock);

    FOR_EACH_KEY (struct lock_cell, cell, waits) {
        struct named_lock lock = lock_of(report, cell->key);

        if (lock.id) {
            struct located_frame frame = name_table_charged(report->names, cell->key.stack, NULL);

            lock.method = frame.name;
            lock.file = frame.location->file;
            lock.line = frame.location->line;
        }
        lock.wait_ns = lock.place_ns = cell->amount.ns;
        lock.is_no_monitor = cell->is_no_monitor;
        g_array_append_val(locks, lock);
    }
    rows_join(locks, rows_compare, ORDER(BY_TYPE, BY_ID, BY_PLACE), add_at_place);
    rows_join(locks, rows_compare, same_lock, add_place);
    for (guint at = 0, count = 0; at < locks->len; at += count)
        give_names(report, row_at(locks, at), count = run_at(locks, at, same_type));
    rows_sort(locks, BY_TYPE, BY_PLACE, KEY(named_lock, wait_ns, LARGEST_FIRST));
    for (guint at = 0, count = 0; at < locks->len; at += count)
        give_labels(report, row_at(locks, at), count = run_at(locks, at, same_place));
    g_array_sort_with_data(locks, rows_compare, same_lock);
    return locks;
}

static int compare_locks(const void *left, const void *right)
{
    return rows_compare(left, right, same_lock);
}

const struct named_lock *lock_names_find(const GArray *locks, const struct report *report,
                                         struct site_key key)
{
    struct named_lock wanted = lock_of(report, key);

    return locks->len ? bsearch(&wanted, locks->data, locks->len, sizeof(wanted), compare_locks)
                      : NULL;
}
