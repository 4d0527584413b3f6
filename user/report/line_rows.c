#include "line_rows.h"

#include "reasons.h"

struct line_key {
    const char *method, *file, *type;
    uint32_t line, reason;
};

struct line_sum {
    struct line_key key;
    const char *checksum;
    bool is_certain;
    struct amount amount;
    struct doubt *doubt; /* NULL while the amount is exact */
};

static guint hash_line(const void *pointer)
{
    const struct line_key *key = pointer;

    return (hash_word(key->method) * 31 + hash_word(key->type)) * 31 + key->line;
}

static gboolean lines_equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct line_key));
}

static void free_sum(void *sum)
{
    g_free(((struct line_sum *)sum)->doubt);
    g_free(sum);
}

void line_note_module(struct report *report, struct located_frame frame)
{
    if (frame.is_mine && frame.location->module && !frame.location->is_native)
        g_hash_table_add(report->charged_modules, GUINT_TO_POINTER(frame.location->module));
}

static struct line_sum sum_at(const struct report *report, struct site_key key,
                              struct located_frame frame, bool has_type)
{
    const struct event_location *location = frame.location;

    return (struct line_sum){
        {frame.name, location->file, has_type ? name_table_type(report->names, key.type) : "",
         location->line, has_type ? reason_of(report->recording, key) : REASON_UNKNOWN},
        location->checksum,
        !location->is_inferred};
}

static void charge(struct report *report, GHashTable *sums, const struct site *site, bool has_type)
{
    struct located_frame frame = name_table_charged(report->names, site->key.stack, NULL);
    const struct event_location *location = frame.location;
    struct line_sum fresh = sum_at(report, site->key, frame, has_type);
    struct line_sum *sum = g_hash_table_lookup(sums, &fresh);

    if (!sum)
        g_hash_table_add(sums, sum = g_memdup2(&fresh, sizeof(fresh)));
    if (sum->checksum != location->checksum)
        sum->checksum = ""; /* two builds, of which no one file shows both */
    sum->is_certain |= !location->is_inferred;
    amount_add(&sum->amount, site->amount);
    if (site->doubt) {
        sum->doubt = sum->doubt ? sum->doubt : g_new0(struct doubt, 1);
        doubt_add(sum->doubt, site->doubt, 1);
    }
    line_note_module(report, frame);
}

const char *line_place(const struct report *report, const char *file, uint32_t line)
{
    return line ? report_text(report, "%s:%u", source_base_name(file), line) : "";
}

static struct line_row row_of(const struct report *report, const struct line_sum *sum)
{
    struct line_key key = sum->key;

    return (struct line_row){
        .source = {key.file, sum->checksum, key.line},
        .method = key.method,
        .type = key.type,
        .reason = reason_name(key.reason),
        .cure = reason_cure(key.reason),
        .place = line_place(report, key.file, key.line),
        .shown = sum->is_certain ? key.method : report_text(report, "%s" MARK_INFERRED, key.method),
        .note = sum->is_certain ? "" : INFERRED_LEGEND,
        .is_inferred = !sum->is_certain,
        .amount = sum->amount};
}

struct line_row line_row_at(const struct report *report, struct site_key key, bool has_type)
{
    struct line_sum sum =
        sum_at(report, key, name_table_charged(report->names, key.stack, NULL), has_type);

    return row_of(report, &sum);
}

/* `remainder` is NULL unless they are allocations. */
static GArray *rows_of(struct report *report, const struct sites *sites,
                       const struct remainder *remainder)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_line, lines_equal, free_sum, NULL);
    GArray *rows = ARENA_ROWS(report->arena, line_row);

    FOR_EACH_KEY (struct site, site, sites->set)
        if (filter_keeps(report->filter, site->key))
            charge(report, sums, site, remainder);
    FOR_EACH_KEY (struct line_sum, sum, sums) {
        struct line_row row = row_of(report, sum);

        if (remainder)
            row.bounds = bounds_named(row.method, row.amount, sum->doubt, remainder);
        g_array_append_val(rows, row);
    }
    rows_sort(rows, KEY(line_row, amount, HEAVIEST_FIRST), KEY(line_row, method, ALPHABETICAL),
              KEY(line_row, source.file, ALPHABETICAL), KEY(line_row, source.line, SMALLEST_FIRST),
              KEY(line_row, type, ALPHABETICAL), KEY(line_row, reason, ALPHABETICAL));
    return rows;
}

GArray *line_rows_of_allocations(struct report *report, const struct sites *sites,
                                 const struct remainders *remainders)
{
    return rows_of(report, sites, &remainders->by_stack);
}

GArray *line_rows_of_ticks(struct report *report, const struct sites *sites, uint64_t ticks)
{
    GArray *rows = rows_of(report, sites, NULL);

    FOR_EACH_ROW (struct line_row, row, rows)
        row->bounds = bounds_of_ticks(row->amount.count, ticks);
    return rows;
}
