#include "live_table.h"

#include "fit.h"
#include "human.h"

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

static uint64_t elapsed_s(const struct recording *recording)
{
    return (recording->end_ns - recording->start_ns + NS_PER_S / 2) / NS_PER_S;
}

static void append_clock(GString *line, const struct recording *recording)
{
    unsigned seconds = (unsigned)elapsed_s(recording);

    g_string_append_printf(line, "%u:%02u:%02u", seconds / 3600, seconds / 60 % 60, seconds % 60);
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

static void add_summary(struct screen *screen, const struct live_summary *live)
{
    uint64_t lost = live->recording->progress.lost;
    g_auto(GStrv) lines = g_strsplit(live->lines->str, "\n", -1);
    g_autofree char *losses = g_strdup_printf("Lost       %s", human_counted(lost, "event").text);

    for (char **line = lines; *line && **line; line++)
        add_line(screen, "", *line);
    add_line(screen, lost ? RED : "", losses);
}

/* A narrow screen gets only the share. */
static void append_figures(const struct screen *screen, GString *line, const char *share,
                           const char *total, const char *rate)
{
    g_string_append_printf(line, "%6s ", share);
    if (screen->columns >= NARROW_COLUMNS)
        g_string_append_printf(line, "%10s %12s  ", total, rate);
}

static void add_row(struct screen *screen, const struct live_row *row, struct amount whole)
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

static void add_list(struct screen *screen, const struct live_list *list, unsigned rows)
{
    g_autoptr(GString) heading = g_string_new(NULL);

    if (rows <= HEADING_ROWS)
        return;
    g_string_printf(heading, "%*s", screen->columns >= WIDE_COLUMNS ? BAR_COLUMNS + 1 : 0, "");
    append_figures(screen, heading, "share", list->heading, "now");
    add_line(screen, "", "");
    add_line(screen, FAINT, g_string_append(heading, list->title)->str);
    for (guint i = 0; i < MIN(list->rows->len, MIN(rows - HEADING_ROWS, MAX_ROWS_IN_LIST)); i++)
        add_row(screen, row_at(list->rows, i), list->total.amount);
}

char *live_table(const struct live_summary *live, unsigned columns, unsigned rows)
{
    struct screen screen = {g_string_new(NULL), columns, rows};
    const struct live_list *lists = (void *)live->lists->data;
    unsigned left = 0;

    add_title(&screen, live->recording);
    add_summary(&screen, live);
    for (guint i = 0; i < live->lists->len; i++)
        left += lists[i].rows->len > 0;
    for (guint i = 0; left; i++) {
        if (lists[i].rows->len)
            add_list(&screen, &lists[i], screen.rows_left / left--);
    }
    return g_string_free(screen.text, false);
}

char *live_line(const struct live_summary *live)
{
    const GArray *top =
        live->lists->len ? g_array_index(live->lists, struct live_list, 0).rows : NULL;
    GString *line = g_string_new(NULL);

    append_clock(line, live->recording);
    g_string_append_printf(line, "%s  %s lost", live->gist->str,
                           human_count(live->recording->progress.lost).text);
    if (top && top->len)
        g_string_append_printf(line, "  most: %s", g_array_index(top, struct live_row, 0).name);
    return g_string_free(line, false);
}
