#include "live_table.h"

#include "fit.h"
#include "human.h"
#include "text_sections.h"

#include <allocbpf/units.h>

#define MAX_ROWS_IN_LIST 10
#define HEADING_ROWS 2
#define BAR_COLUMNS 10
#define WIDE_COLUMNS 100 /* from here on there is room for bars */
#define NARROW_COLUMNS 60

#define BOLD "\x1b[1m"
#define FAINT "\x1b[2m"
#define RED "\x1b[1;31m"
#define CYAN "\x1b[36m"
#define PLAIN "\x1b[m"

struct screen {
    GString *text;
    unsigned columns, rows_left;
};

static void add_line(struct screen *screen, const char *style, const char *text)
{
    if (!screen->rows_left)
        return;
    screen->rows_left--;
    g_string_append(screen->text, style);
    append_cut(screen->text, text, screen->columns);
    g_string_append(screen->text, PLAIN "\n");
}

static bool has_alloc(const struct recording *recording)
{
    return recording->settings.modes & MODE_ALLOC || recording->settings.modes & MODE_USDT;
}

static uint64_t elapsed_s(const struct recording *recording)
{
    return (recording->end_ns - recording->start_ns + NS_PER_S / 2) / NS_PER_S;
}

static void append_clock(GString *line, const struct recording *recording)
{
    unsigned seconds = (unsigned)elapsed_s(recording);

    g_string_append_printf(line, "%u:%02u:%02u", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

static double cores_now(const struct live_summary *live_summary)
{
    return live_summary->totals[LIVE_SUMMARY_CPU].count_rate /
           live_summary->profile->recording.settings.cpu_hz;
}

static void add_title(struct screen *screen, const struct recording *recording)
{
    g_autoptr(GString) line = g_string_new(NULL);

    append_clock(line, recording);
    if (recording->processes->len == 1) {
        const struct process_row *row = &g_array_index(recording->processes, struct process_row, 0);

        g_string_append_printf(line, "  %s%s%s", row->label, *row->runtime ? " on " : "",
                               row->runtime);
    } else {
        g_string_append_printf(line, "  %u processes", recording->processes->len);
    }
    add_line(screen, BOLD, line->str);
}

static void add_summary(struct screen *screen, const struct live_summary *live_summary)
{
    const struct recording *recording = &live_summary->profile->recording;
    const struct live_summary_row *alloc = &live_summary->totals[LIVE_SUMMARY_TYPES];
    const struct collection_sums *gc = &live_summary->gc;
    g_autoptr(GString) line = g_string_new(NULL);

    if (has_alloc(recording)) {
        g_string_printf(line, "Allocating %s/s, %s objects/s; %s so far",
                        human_bytes(alloc->byte_rate).text,
                        human_count((uint64_t)alloc->count_rate).text,
                        human_bytes((double)alloc->amount.bytes).text);
        add_line(screen, "", line->str);
    }
    if (modes_have(recording->settings.modes, TRAIT_GC)) {
        g_string_printf(line, "Pauses     %s", human_count(gc->pauses).text);
        if (gc->pauses)
            g_string_append_printf(
                line, ", longest %s, %s in all (%.1f%%)", human_time(gc->longest_pause_ns).text,
                human_time(gc->total_pause_ns).text,
                percent_of(gc->total_pause_ns, recording->end_ns - recording->start_ns));
        add_line(screen, "", line->str);
    }
    if (recording->settings.cpu_hz) {
        g_string_printf(line, "CPU        %.2f cores; %s samples so far", cores_now(live_summary),
                        human_count(live_summary->totals[LIVE_SUMMARY_CPU].amount.count).text);
        add_line(screen, "", line->str);
    }
    g_string_printf(line, "Lost       %s event%s", human_count(recording->progress.lost).text,
                    plural(recording->progress.lost));
    add_line(screen, recording->progress.lost ? RED : "", line->str);
}

/* A narrow screen gets only the share. */
static void append_figures(const struct screen *screen, GString *line, const char *share,
                           const char *total, const char *rate)
{
    g_string_append_printf(line, "%6s ", share);
    if (screen->columns >= NARROW_COLUMNS)
        g_string_append_printf(line, "%10s %12s  ", total, rate);
}

static void add_row(struct screen *screen, const struct live_summary_row *row, struct amount whole)
{
    double share = whole.bytes ? percent_of(row->amount.bytes, whole.bytes)
                               : percent_of(row->amount.count, whole.count);
    struct human total =
        whole.bytes ? human_bytes((double)row->amount.bytes) : human_count(row->amount.count);
    struct human rate =
        whole.bytes ? human_bytes(row->byte_rate) : human_count((uint64_t)row->count_rate);
    g_autofree char *percent = g_strdup_printf("%.1f%%", share);
    g_autofree char *per_second = g_strconcat(rate.text, "/s", NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    unsigned bar_columns = screen->columns >= WIDE_COLUMNS ? BAR_COLUMNS + 1 : 0;

    if (bar_columns)
        g_string_append_printf(screen->text, CYAN "%-*.*s" PLAIN, (int)bar_columns,
                               (int)(share * BAR_COLUMNS / 100 + 0.5), "||||||||||");
    append_figures(screen, line, percent, total.text, per_second);
    append_name(line, row->name, screen->columns - MIN(screen->columns, bar_columns + line->len));
    append_cut(screen->text, line->str, screen->columns - bar_columns);
    g_string_append_c(screen->text, '\n');
    screen->rows_left--;
}

static void add_list(struct screen *screen, const struct live_summary *live_summary,
                     enum live_summary_list list, unsigned rows)
{
    static const char *const titles[] = {"Type", "Allocating method", "Method on the CPU"};
    const GArray *all = live_summary->lists[list];
    g_autoptr(GString) heading = g_string_new(NULL);

    if (rows <= HEADING_ROWS)
        return;
    g_string_printf(heading, "%*s", screen->columns >= WIDE_COLUMNS ? BAR_COLUMNS + 1 : 0, "");
    append_figures(screen, heading, "share", list == LIVE_SUMMARY_CPU ? "samples" : "total", "now");
    add_line(screen, "", "");
    add_line(screen, FAINT, g_string_append(heading, titles[list])->str);
    for (guint i = 0; i < MIN(all->len, MIN(rows - HEADING_ROWS, MAX_ROWS_IN_LIST)); i++)
        add_row(screen, &g_array_index(all, struct live_summary_row, i),
                live_summary->totals[list].amount);
}

char *live_table(const struct live_summary *live_summary, unsigned columns, unsigned rows)
{
    struct screen screen = {g_string_new(NULL), columns, rows};
    unsigned lists = 0;

    add_title(&screen, &live_summary->profile->recording);
    add_summary(&screen, live_summary);
    for (int list = 0; list < LIVE_SUMMARY_LIST_COUNT; list++)
        lists += live_summary->lists[list]->len > 0;
    for (int list = 0; lists && list < LIVE_SUMMARY_LIST_COUNT; list++) {
        if (live_summary->lists[list]->len)
            add_list(&screen, live_summary, list, screen.rows_left / lists--);
    }
    return g_string_free(screen.text, false);
}

char *live_line(const struct live_summary *live_summary)
{
    const struct recording *recording = &live_summary->profile->recording;
    const GArray *top =
        live_summary->lists[has_alloc(recording) ? LIVE_SUMMARY_TYPES : LIVE_SUMMARY_CPU];
    GString *line = g_string_new(NULL);

    append_clock(line, recording);
    if (has_alloc(recording))
        g_string_append_printf(
            line, "  %s/s", human_bytes(live_summary->totals[LIVE_SUMMARY_TYPES].byte_rate).text);
    if (modes_have(recording->settings.modes, TRAIT_GC))
        g_string_append_printf(line, "  %s pauses", human_count(live_summary->gc.pauses).text);
    if (recording->settings.cpu_hz)
        g_string_append_printf(line, "  %.2f cores", cores_now(live_summary));
    g_string_append_printf(line, "  %s lost", human_count(recording->progress.lost).text);
    if (top->len)
        g_string_append_printf(line, "  most: %s",
                               g_array_index(top, struct live_summary_row, 0).name);
    return g_string_free(line, false);
}
