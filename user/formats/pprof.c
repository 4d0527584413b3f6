/* pprof's profile.proto in gzip, with the sample types that Go's own profiles have, since Parca and
 * Pyroscope go by those. A message's fields may come in any order.
 */
#include "pprof.h"

#include "call_tree.h"
#include "format.h"
#include "gzip.h"

#include <allocbpf/units.h>

#define CHUNK_BYTES (64U << 10)

// clang-format off
enum field {
    PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE = 2, PROFILE_MAPPING = 3, PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5, PROFILE_STRING = 6, PROFILE_TIME_NS = 9, PROFILE_DURATION_NS = 10,
    PROFILE_PERIOD_TYPE = 11, PROFILE_PERIOD = 12, PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE = 14,
    VALUE_TYPE = 1, VALUE_UNIT = 2,
    SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3,
    LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3,
    MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES = 8, MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINED = 10,
    LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4,
    LINE_FUNCTION = 1, LINE_NUMBER = 2,
    FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4,
};
// clang-format on

#define ONLY_MAPPING 1
#define BYTES_PER_TABLE_BYTE 5 /* with the hash tables */

/* A sample type. */
struct column {
    const struct metric *metric;
    const char *type;
    enum measure value;
};

struct sample {
    GString fields;    /* all but its values, as they are written */
    uint64_t values[]; /* modulo 2^64 */
};

struct pprof {
    bool is_among_others;
    GArray *columns;
    GPtrArray *samples;
    GHashTable *index; /* of those, by their fields */
    size_t sample_bytes;
    GString *profile;        /* its strings, functions and locations, as they are written */
    GString *message, *part; /* one of its fields, and a part of that */
    GStringChunk *texts;
    GHashTable *strings;   /* a text -> its index */
    GHashTable *functions; /* the indexes of a name and a file -> its id */
    GHashTable *locations; /* a GString of its lines, as they are written -> its id */
    GString *lines, *line; /* of the location that is being made */
};

static void put_varint(GString *bytes, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        g_string_append_c(bytes, (char)(number | 0x80));
    g_string_append_c(bytes, (char)number);
}

static void put_number(GString *bytes, enum field field, uint64_t number)
{
    put_varint(bytes, field << 3);
    put_varint(bytes, number);
}

static void put_bytes(GString *bytes, enum field field, const char *content, size_t size)
{
    put_varint(bytes, field << 3 | 2);
    put_varint(bytes, size);
    g_string_append_len(bytes, content, (gssize)size);
}

/* Empties `message`. */
static void put_message(GString *bytes, enum field field, GString *message)
{
    put_bytes(bytes, field, message->str, message->len);
    g_string_truncate(message, 0);
}

static uint64_t string_index(struct pprof *pprof, const char *text)
{
    void *index = NULL;

    if (!g_hash_table_lookup_extended(pprof->strings, text, NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(pprof->strings));
        g_hash_table_insert(pprof->strings, g_string_chunk_insert(pprof->texts, text), index);
        put_bytes(pprof->profile, PROFILE_STRING, text, strlen(text));
    }
    return GPOINTER_TO_UINT(index);
}

/* A function has no system name, or pprof would strip it of what looks like C++'s templates. */
static uint64_t function_id(struct pprof *pprof, const char *name, const char *file)
{
    uint64_t name_index = string_index(pprof, name), file_index = string_index(pprof, file);
    void *key = GSIZE_TO_POINTER(name_index << 32 | file_index);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->functions, key));

    if (id)
        return id;

    g_autoptr(GString) message = g_string_new(NULL);

    id = g_hash_table_size(pprof->functions) + 1;
    g_hash_table_insert(pprof->functions, key, GUINT_TO_POINTER(id));
    put_number(message, FUNCTION_ID, id);
    put_number(message, FUNCTION_NAME, name_index);
    put_number(message, FUNCTION_FILE, file_index);
    put_message(pprof->profile, PROFILE_FUNCTION, message);
    return id;
}

/* A location has the lines of its inlined frames, and then that of the frame that they are in. */
static void add_line(struct pprof *pprof, struct frame frame)
{
    put_number(pprof->line, LINE_FUNCTION,
               frame.location ? function_id(pprof, frame.method, frame.location->file)
                              : function_id(pprof, frame.name, ""));
    put_number(pprof->line, LINE_NUMBER, frame.location ? frame.location->line : 0);
    put_message(pprof->lines, LOCATION_LINE, pprof->line);
}

/* The id of the location with the lines that have been added. */
static uint64_t take_location(struct pprof *pprof)
{
    GString *lines = pprof->lines;
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->locations, lines));

    if (!id) {
        id = g_hash_table_size(pprof->locations) + 1;
        g_hash_table_insert(pprof->locations, g_string_new_len(lines->str, (gssize)lines->len),
                            GUINT_TO_POINTER(id));
        put_number(lines, LOCATION_ID, id);
        put_number(lines, LOCATION_MAPPING, ONLY_MAPPING);
        put_message(pprof->profile, PROFILE_LOCATION, lines);
    }
    g_string_truncate(lines, 0);
    return id;
}

static void put_label(struct pprof *pprof, const char *key, enum field field, uint64_t value)
{
    put_number(pprof->part, LABEL_KEY, string_index(pprof, key));
    put_number(pprof->part, field, value);
    put_message(pprof->message, SAMPLE_LABEL, pprof->part);
}

static void put_text_label(struct pprof *pprof, const char *key, const char *text)
{
    if (text)
        put_label(pprof, key, LABEL_TEXT, string_index(pprof, text));
}

/* Its values are 0 at first. */
static struct sample *sample_at(struct pprof *pprof, const struct report *report,
                                const struct site_row *site, const struct metric *metric)
{
    const struct recording *recording = report->recording;
    bool hides_callers = report->rules->view.is_just_my_code; /* which it was inlined into */
    struct site_path path;

    site_path_of(&path, report, site, NULL, metric_has_types(metric));
    for (size_t left = path.depth; left--;) {
        struct frame frame = path.frames[left];

        add_line(pprof, frame);
        if (!left || !frame.location || !frame.location->is_inlined || hides_callers)
            put_varint(pprof->part, take_location(pprof));
    }
    put_message(pprof->message, SAMPLE_LOCATIONS, pprof->part);
    put_text_label(pprof, "process", recording_process(recording, site->pid)->name);
    put_label(pprof, "pid", LABEL_NUMBER, recording_pid(recording, site->pid));
    if (site->labels) {
        put_text_label(pprof, "route", site->labels->values[LABEL_ROUTE]);
        put_text_label(pprof, "trace_id", site->labels->values[LABEL_TRACE]);
    }

    struct sample *sample = g_hash_table_lookup(pprof->index, pprof->message);
    size_t length = pprof->message->len,
           size = sizeof(*sample) + pprof->columns->len * sizeof(uint64_t);

    if (!sample) {
        sample = g_malloc0(size + length);
        sample->fields =
            (GString){memcpy((char *)sample + size, pprof->message->str, length), length};
        g_hash_table_add(pprof->index, sample);
        g_ptr_array_add(pprof->samples, sample);
        pprof->sample_bytes += size + length;
    }
    g_string_truncate(pprof->message, 0);
    return sample;
}

/* The columns from `first` up to `end` have the same stacks. */
static void add_stacks(struct pprof *pprof, const struct report *report, guint first, guint end,
                       struct pprof_share share)
{
    const struct column *columns = (const struct column *)pprof->columns->data;
    const struct metric *metric = columns[first].metric;
    const struct site_tables *tables = report_sites(report, metric->name);
    uint64_t factor = (uint64_t)(int64_t)(metric->is_level ? share.level : share.flow);
    const GArray *sites = tables->labeled ? tables->labeled : tables->sites;

    for (guint i = 0; factor && i < sites->len; i++) {
        const struct site_row *site = &g_array_index(sites, struct site_row, i);

        if (share.pid && recording_pid(report->recording, site->pid) != share.pid)
            continue;

        struct sample *sample = sample_at(pprof, report, site, metric);

        for (guint column = first; column < end; column++) {
            enum measure value = columns[column].value;

            sample->values[column] +=
                factor * (metric->is_clocked && value != MEASURE_COUNT
                              ? site->amount.count * recording_cpu_period_ns(report->recording)
                              : site->amount.values[value]);
        }
    }
}

static const struct site_tables *tables_at(const struct pprof *pprof, const struct report *report,
                                           guint column)
{
    return report_sites(report, g_array_index(pprof->columns, struct column, column).metric->name);
}

void pprof_add(struct pprof *pprof, const struct report *report, struct pprof_share share)
{
    for (guint first = 0, end = 1; first < pprof->columns->len; first = end++) {
        while (end < pprof->columns->len &&
               tables_at(pprof, report, end) == tables_at(pprof, report, first))
            end++;
        add_stacks(pprof, report, first, end, share);
    }
}

static const char *type_of(struct pprof *pprof, const struct metric *metric, const char *type)
{
    g_autofree char *own = g_strdup_printf("%s_%s", metric->name, type);
    bool needs_name =
        pprof->is_among_others && metric->pprof.is_borrowed && strcmp(type, metric->name) != 0;

    return g_string_chunk_insert_const(pprof->texts, needs_name ? own : type);
}

static void add_column(struct pprof *pprof, const struct metric *metric, const char *type,
                       enum measure value)
{
    struct column column = {metric, type_of(pprof, metric, type), value};

    FOR_EACH_ROW (const struct column, earlier, pprof->columns) {
        if (earlier->type == column.type)
            return;
    }
    g_array_append_val(pprof->columns, column);
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

struct pprof *pprof_new(const struct metric *const *metrics, bool is_among_others)
{
    struct pprof *pprof = g_new(struct pprof, 1);

    *pprof = (struct pprof){
        .is_among_others = is_among_others,
        .columns = ROWS_OF(column),
        .samples = g_ptr_array_new_with_free_func(g_free),
        .index = g_hash_table_new((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal),
        .profile = g_string_new(NULL),
        .message = g_string_new(NULL),
        .part = g_string_new(NULL),
        .texts = g_string_chunk_new(KIB),
        .strings = g_hash_table_new(g_str_hash, g_str_equal),
        .functions = g_hash_table_new(hash_word, NULL),
        .locations = g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal,
                                           free_string, NULL),
        .lines = g_string_new(NULL),
        .line = g_string_new(NULL),
    };
    string_index(pprof, "");
    for (; *metrics; metrics++) {
        add_column(pprof, *metrics, (*metrics)->pprof.count, MEASURE_COUNT);
        if ((*metrics)->pprof.size)
            add_column(pprof, *metrics, (*metrics)->pprof.size, (*metrics)->pprof.size_value);
    }
    return pprof;
}

void pprof_free(struct pprof *pprof)
{
    if (!pprof)
        return;

    GString *strings[] = {pprof->profile, pprof->message, pprof->part, pprof->lines, pprof->line};
    GHashTable *tables[] = {pprof->index, pprof->strings, pprof->functions, pprof->locations};

    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        free_string(strings[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_string_chunk_free(pprof->texts);
    g_ptr_array_unref(pprof->samples);
    g_array_unref(pprof->columns);
    g_free(pprof);
}

size_t pprof_bytes(const struct pprof *pprof)
{
    return pprof->samples->len ? pprof->sample_bytes + BYTES_PER_TABLE_BYTE * pprof->profile->len
                               : 0;
}

struct pprof_period pprof_period_of(const struct report *report)
{
    return (struct pprof_period){report->start_ns + report->recording->wall_offset_ns,
                                 report->duration_ns, recording_cpu_period_ns(report->recording),
                                 report->warnings};
}

static const char *unit_of(enum measure value)
{
    return value == MEASURE_COUNT ? "count" : value == MEASURE_BYTES ? "bytes" : "nanoseconds";
}

static void put_value_type(struct pprof *pprof, GString *bytes, enum field field, const char *type,
                           enum measure value)
{
    put_number(pprof->message, VALUE_TYPE, string_index(pprof, type));
    put_number(pprof->message, VALUE_UNIT, string_index(pprof, unit_of(value)));
    put_message(bytes, field, pprof->message);
}

static void put_description(struct pprof *pprof, GString *bytes, const struct metric *shown,
                            struct pprof_period period)
{
    const char *count = shown->pprof.count, *size = shown->pprof.size;
    bool is_of_size = size && (shown->value != MEASURE_COUNT || shown->is_clocked);

    FOR_EACH_ROW (const struct column, column, pprof->columns)
        put_value_type(pprof, bytes, PROFILE_SAMPLE_TYPE, column->type, column->value);
    put_value_type(pprof, bytes, PROFILE_PERIOD_TYPE, shown->pprof.period,
                   strcmp(shown->pprof.period, count) ? shown->pprof.size_value : MEASURE_COUNT);
    put_number(bytes, PROFILE_PERIOD, shown->is_clocked ? period.cpu_period_ns : 1);
    put_number(bytes, PROFILE_DEFAULT_TYPE,
               string_index(pprof, type_of(pprof, shown, is_of_size ? size : count)));
    put_number(bytes, PROFILE_TIME_NS, period.start_wall_ns);
    put_number(bytes, PROFILE_DURATION_NS, period.duration_ns);
    for (guint i = 0; period.comments && i < period.comments->len; i++)
        put_number(bytes, PROFILE_COMMENT, string_index(pprof, period.comments->pdata[i]));
    put_number(pprof->message, MAPPING_ID, ONLY_MAPPING);
    for (enum field has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINED; has++)
        put_number(pprof->message, has, true);
    put_message(bytes, PROFILE_MAPPING, pprof->message);
}

static void put_sample(const struct pprof *pprof, GString *bytes, const struct sample *sample)
{
    uint64_t any = 0;

    for (guint column = 0; column < pprof->columns->len; column++) {
        put_varint(pprof->part, sample->values[column]);
        any |= sample->values[column];
    }
    g_string_append_len(pprof->message, sample->fields.str, (gssize)sample->fields.len);
    put_message(pprof->message, SAMPLE_VALUES, pprof->part);
    if (any)
        put_message(bytes, PROFILE_SAMPLE, pprof->message);
    g_string_truncate(pprof->message, 0);
}

static void write_packed(FILE *file, struct gzip *gzip, const GString *bytes, enum gzip_flush flush)
{
    const GByteArray *packed = gzip_add(gzip, bytes->str, bytes->len, flush);

    if (packed->len)
        fwrite(packed->data, 1, packed->len, file);
}

void pprof_write(struct pprof *pprof, FILE *file, const struct metric *shown,
                 struct pprof_period period)
{
    g_autoptr(Gzip) gzip = gzip_new();
    g_autoptr(GString) bytes = g_string_new(NULL);

    put_description(pprof, bytes, shown, period);
    write_packed(file, gzip, pprof->profile, GZIP_MORE);
    for (guint i = 0; i < pprof->samples->len; i++) {
        put_sample(pprof, bytes, pprof->samples->pdata[i]);
        if (bytes->len < CHUNK_BYTES)
            continue;
        write_packed(file, gzip, bytes, GZIP_MORE);
        g_string_truncate(bytes, 0);
    }
    write_packed(file, gzip, bytes, GZIP_LAST);
}

/* Without --metric it has all that was recorded, and the default comes first. */
static void write_pprof(FILE *file, const struct report *report,
                        const struct output_options *options)
{
    const struct metric *shown = report_metric_for(report, options->metric);
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    bool has_others = false;

    g_ptr_array_add(metrics, (void *)shown);
    for (guint i = 0; !options->metric && i < report->stacks->len; i++) {
        const struct stacks *stacks = &g_array_index(report->stacks, struct stacks, i);

        g_ptr_array_add(metrics, (void *)stacks->metric);
        has_others |= stacks->tables != report_sites(report, shown->name);
    }
    g_ptr_array_add(metrics, NULL);

    g_autoptr(Pprof) pprof = pprof_new((const struct metric *const *)metrics->pdata, has_others);

    pprof_add(pprof, report, (struct pprof_share){0, 1, 1});
    pprof_write(pprof, file, shown, pprof_period_of(report));
}

static char *caveat(const struct report *report, G_GNUC_UNUSED const struct output_options *options)
{
    if (!label_table_lacks_traces(report->recording->labels))
        return NULL;
    return g_strdup_printf(
        "pprof has only the first %s trace ids. Record with --every to keep all.",
        human_count(MAX_WANTED_TRACES).text);
}

const struct format pprof_format = {"pprof",
                                    {".pb.gz", ".pprof"},
                                    "for go tool pprof, Parca and Pyroscope",
                                    write_pprof,
                                    SPELLING_BY_LINE | SPELLING_BY_INLINING,
                                    .is_binary = true,
                                    .labels = 1U << LABEL_ROUTE | 1U << LABEL_TRACE,
                                    .caveat = caveat};
