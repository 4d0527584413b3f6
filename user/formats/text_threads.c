/* The sections of --contention and --timeline. */
#include "text_sections.h"

#include <inttypes.h>

void text_threads_summary(FILE *file, const struct report *report)
{
    const struct life_row *total = &report->timeline.total;
    struct amount waits = report->contention.sites.total;
    uint64_t threads = report->timeline.threads->len;

    if (report->modes & MODE_CONTENTION)
        fprintf(file, "%-12s %s wait%s for locks: %s in all\n", "Contention",
                human_count(waits.count).text, plural(waits.count), human_time(waits.bytes).text);
    if (report->modes & MODE_TIMELINE)
        fprintf(file,
                "%-12s %s: %.2f running and %.2f waiting for a core on average, of %u cores; %s "
                "switches\n",
                "Threads", human_count(threads).text,
                percent_of(total->ns[SPAN_RUNNING], report->duration_ns) / 100,
                percent_of(total->ns[SPAN_RUNNABLE], report->duration_ns) / 100,
                report->timeline.cores->len, human_count(total->switches).text);
}

static void write_pid(FILE *file, const struct report *report, uint32_t pid)
{
    if (report->recording->processes->len > 1)
        fprintf(file, ", in %s", recording_process(report->recording, pid)->label);
    fputc('\n', file);
}

static void write_wait(FILE *file, const struct report *report, struct amount amount)
{
    fprintf(file, "%10s %6.1f%% %10s", human_time(amount.bytes).text,
            percent_of(amount.bytes, report->contention.sites.total.bytes),
            human_count(amount.count).text);
}

static void write_waiters(FILE *file, const struct report *report, bool are_threads, unsigned top)
{
    const GArray *rows = are_threads ? report->contention.threads : report->contention.resources;

    fprintf(file, "\n%s\n%10s %7s %10s %10s  %s\n",
            are_threads ? "Threads that waited most for locks" : "Locks that were waited for most",
            "waited", "share", "waits", "longest", are_threads ? "thread" : "lock");
    for (guint i = 0; i < MIN(rows->len, top); i++) {
        const struct waiter_row *row = &g_array_index(rows, struct waiter_row, i);
        g_autofree char *name = are_threads
                                    ? g_strdup_printf("%s (%" PRIu64 ")", row->name, row->id)
                                    : human_resource(row->name, row->id);

        write_wait(file, report, row->amount);
        fprintf(file, " %10s  %s", human_time(row->longest_ns).text, name);
        write_pid(file, report, row->pid);
    }
}

static void write_methods(FILE *file, const struct report *report, const GArray *rows,
                          bool is_inclusive, unsigned top)
{
    fprintf(file, "\nWaits by method, %s\n%10s %7s %10s  method\n",
            is_inclusive ? "inclusive: with all that each calls"
                         : "exclusive: where each waits itself",
            "waited", "share", "waits");
    for (guint i = 0; i < MIN(rows->len, top); i++) {
        const struct method_row *row = &g_array_index(rows, struct method_row, i);
        struct amount amount = is_inclusive ? row->total : row->self;

        if (!amount.count)
            return;
        write_wait(file, report, amount);
        fprintf(file, "  %s\n", row->name);
    }
}

/* Each has a name for its type, and nanoseconds for its bytes. */
static void write_stacks(FILE *file, const struct report *report, const char *title,
                         const GArray *sites, unsigned top)
{
    if (sites->len)
        fprintf(file, "\n%s\n%10s %7s\n", title, "time", "times");
    for (guint i = 0; i < MIN(sites->len, text_stack_rows(top)); i++) {
        const struct site_row *row = &g_array_index(sites, struct site_row, i);

        fprintf(file, "%10s %7s  %s\n%20s", human_time(row->amount.bytes).text,
                human_count(row->amount.count).text, row->type, "");
        text_frames(file, report, row);
    }
}

static void write_contention(FILE *file, const struct report *report, unsigned top)
{
    const struct site_tables *sites = &report->contention.sites;
    g_autoptr(GArray) inclusive = site_tables_inclusive(sites);

    write_waiters(file, report, false, top);
    write_waiters(file, report, true, top);
    write_methods(file, report, sites->methods, false, top);
    write_methods(file, report, inclusive, true, top);
    write_stacks(file, report, "Stacks that waited most for locks", sites->sites, top);
}

static void write_lives(FILE *file, const struct report *report, unsigned top)
{
    fputs("\nThreads, by the time that they ran\n", file);
    for (int state = 0; state < SPAN_THREAD_STATES; state++)
        fprintf(file, "%10s ", span_state_names[state]);
    fputs(" thread\n", file);
    for (guint i = 0; i < MIN(report->timeline.threads->len, top); i++) {
        const struct life_row *row = &g_array_index(report->timeline.threads, struct life_row, i);

        for (int state = 0; state < SPAN_THREAD_STATES; state++)
            fprintf(file, "%10s ", row->ns[state] ? human_time(row->ns[state]).text : "-");
        fprintf(file, " %s (%u)", row->name, row->tid);
        write_pid(file, report, row->pid);
    }
}

static int compare_cores(const void *left, const void *right)
{
    const struct core_row *a = left, *b = right;

    return (a->busy_ns < b->busy_ns) - (a->busy_ns > b->busy_ns);
}

static void write_cores(FILE *file, const struct report *report, unsigned top)
{
    g_autoptr(GArray) cores = g_array_copy(report->timeline.cores);

    g_array_sort(cores, compare_cores);
    fprintf(file, "\nThe busiest cores\n%10s %10s  core\n", "busy", "target");
    for (guint i = 0; i < MIN(cores->len, top); i++) {
        const struct core_row *row = &g_array_index(cores, struct core_row, i);

        fprintf(file, "%9.1f%% %9.1f%%  %u\n", percent_of(row->busy_ns, row->watched_ns),
                percent_of(row->target_ns, row->watched_ns), row->cpu);
    }
}

/* The runtime's idle threads would fill the table, and the other formats have them. */
static void write_blocked(FILE *file, const struct report *report, unsigned top)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct site_row));

    for (guint i = 0; i < report->timeline.blocked->len; i++) {
        const struct site_row *row = &g_array_index(report->timeline.blocked, struct site_row, i);

        if (strcmp(name_table_innermost(report->names, row->stack), NAME_RUNTIME) != 0)
            g_array_append_vals(sites, row, 1);
    }
    write_stacks(file, report, "Where managed code was blocked longest", sites, top);
}

static void write_wakers(FILE *file, const struct report *report, unsigned top)
{
    const GArray *rows = report->timeline.wakers;

    if (rows->len)
        fprintf(file, "\nWho woke whom\n%10s\n", "times");
    for (guint i = 0; i < MIN(rows->len, text_stack_rows(top)); i++) {
        const struct waker_row *row = &g_array_index(rows, struct waker_row, i);

        fprintf(file, "%10s  %s (%u) woke %s (%u)", human_count(row->count).text, row->waker_name,
                row->waker, row->name, row->tid);
        write_pid(file, report, row->pid);
    }
}

void text_threads_tables(FILE *file, const struct report *report, unsigned top)
{
    if (report->contention.sites.total.count)
        write_contention(file, report, top);
    if (!report->timeline.threads->len)
        return;
    write_lives(file, report, top);
    write_cores(file, report, top);
    write_blocked(file, report, top);
    write_wakers(file, report, top);
}
