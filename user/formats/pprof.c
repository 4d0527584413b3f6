/* pprof's profile.proto in gzip, with the sample types that Go's own profiles have, since Parca and
 * Pyroscope go by those. A message's fields may come in any order, so it is written as it is made.
 */
#include "call_tree.h"
#include "format.h"
#include "gzip.h"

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

struct pprof {
    FILE *file;
    struct gzip *gzip;
    GString *profile;        /* its fields that are not written yet */
    GString *message, *part; /* one of them, and a part of that */
    GHashTable *strings;     /* a text -> its index */
    GHashTable *functions;   /* the indexes of a name and a file -> its id */
    GHashTable *locations;   /* a GString of its lines, as they are written -> its id */
    GString *lines, *line;   /* of the location that is being made */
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

static void compress_profile(struct pprof *pprof, enum gzip_flush flush)
{
    const GByteArray *bytes =
        gzip_add(pprof->gzip, pprof->profile->str, pprof->profile->len, flush);

    if (bytes->len)
        fwrite(bytes->data, 1, bytes->len, pprof->file);
    g_string_truncate(pprof->profile, 0);
}

static uint64_t string_index(struct pprof *pprof, const char *text)
{
    void *index = NULL;

    if (!g_hash_table_lookup_extended(pprof->strings, text, NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(pprof->strings));
        g_hash_table_insert(pprof->strings, (char *)text, index);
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

static void put_value_type(struct pprof *pprof, enum field field, const char *type,
                           const char *unit)
{
    put_number(pprof->message, VALUE_TYPE, string_index(pprof, type));
    put_number(pprof->message, VALUE_UNIT, string_index(pprof, unit));
    put_message(pprof->profile, field, pprof->message);
}

static void put_description(struct pprof *pprof, const struct report *report,
                            const struct metric *metric)
{
    const char *count = metric->pprof.count, *size = metric->pprof.size,
               *period = metric->pprof.period;
    const char *unit = metric->pprof.size_value == MEASURE_BYTES ? "bytes" : "nanoseconds";
    bool is_of_size = metric->value != MEASURE_COUNT || metric->is_clocked;

    string_index(pprof, "");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, count, "count");
    if (size)
        put_value_type(pprof, PROFILE_SAMPLE_TYPE, size, unit);
    put_value_type(pprof, PROFILE_PERIOD_TYPE, period, strcmp(period, count) ? unit : "count");
    put_number(pprof->profile, PROFILE_PERIOD,
               metric->is_clocked ? recording_cpu_period_ns(report->recording) : 1);
    put_number(pprof->profile, PROFILE_DEFAULT_TYPE,
               string_index(pprof, size && is_of_size ? size : count));
    put_number(pprof->profile, PROFILE_TIME_NS,
               report->start_ns + report->recording->wall_offset_ns);
    put_number(pprof->profile, PROFILE_DURATION_NS, report->duration_ns);
    for (guint i = 0; i < report->warnings->len; i++)
        put_number(pprof->profile, PROFILE_COMMENT,
                   string_index(pprof, report->warnings->pdata[i]));
    put_number(pprof->message, MAPPING_ID, ONLY_MAPPING);
    for (enum field has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINED; has++)
        put_number(pprof->message, has, true);
    put_message(pprof->profile, PROFILE_MAPPING, pprof->message);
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

static void put_sample(struct pprof *pprof, const struct report *report,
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
    put_varint(pprof->part, site->amount.count);
    if (metric->pprof.size)
        put_varint(pprof->part, metric->is_clocked
                                    ? site->amount.count * recording_cpu_period_ns(recording)
                                    : site->amount.values[metric->pprof.size_value]);
    put_message(pprof->message, SAMPLE_VALUES, pprof->part);
    put_text_label(pprof, "process", recording_process(recording, site->pid)->name);
    put_label(pprof, "pid", LABEL_NUMBER, recording_pid(recording, site->pid));
    if (site->labels) {
        put_text_label(pprof, "route", site->labels->values[LABEL_ROUTE]);
        put_text_label(pprof, "trace_id", site->labels->values[LABEL_TRACE]);
    }
    put_message(pprof->profile, PROFILE_SAMPLE, pprof->message);
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static void write_pprof(FILE *file, const struct report *report,
                        const struct output_options *options)
{
    const struct metric *metric = report_metric_for(report, options->metric);
    const struct site_tables *tables = report_sites(report, metric->name);
    const GArray *sites = tables->labeled ? tables->labeled : tables->sites;
    g_autoptr(GString) profile = g_string_new(NULL), message = g_string_new(NULL),
                       part = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) lines = g_string_new(NULL), line = g_string_new(NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new(hash_word, NULL);
    g_autoptr(GHashTable) locations = g_hash_table_new_full(
        (GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, free_string, NULL);
    g_autoptr(Gzip) gzip = gzip_new();
    struct pprof pprof = {file,    gzip,      profile,   message, part,
                          strings, functions, locations, lines,   line};

    put_description(&pprof, report, metric);
    for (guint i = 0; i < sites->len; i++) {
        put_sample(&pprof, report, &g_array_index(sites, struct site_row, i), metric);
        if (profile->len >= CHUNK_BYTES)
            compress_profile(&pprof, GZIP_MORE);
    }
    compress_profile(&pprof, GZIP_LAST);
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
