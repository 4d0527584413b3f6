#include "pyroscope.h"

#include <allocbpf/units.h>
#include <inttypes.h>

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-."

struct series {
    char *name; /* SERVICE{KEY=VALUE,...} */
    const struct metric *metric;
    struct pprof *pprof;
};

struct pyroscope {
    const struct settings *settings;
    struct push_queue *queue;
    GHashTable *series; /* by metric and name */
    struct pprof_period period;
};

static void series_free(void *pointer)
{
    struct series *series = pointer;

    pprof_free(series->pprof);
    g_free(series->name);
    g_free(series);
}

struct pyroscope *pyroscope_new(const struct settings *settings, struct push_queue *queue)
{
    struct pyroscope pyroscope = {
        settings, queue, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, series_free)};

    return g_memdup2(&pyroscope, sizeof(pyroscope));
}

/* Its names have no escapes. */
static char *name_of(const struct pyroscope *pyroscope, const struct process_row *process)
{
    g_autofree char *pid = g_strdup_printf("%u", process->pid);
    json_auto_t *own = json_pack("{ss ss}", "pid", pid, "process", process->name);
    GString *name = g_string_new(*process->name ? process->name : "unknown");
    const char *key = NULL, *separator = "{";
    json_t *label = NULL;

    for (int i = 0; i < HOME_LABELS; i++) {
        if (*process->home[i])
            json_object_set_new(own, home_label_name(i), json_string(process->home[i]));
    }
    if (name->len > strlen(".dll") &&
        (path_has_extension(name->str, ".dll") || path_has_extension(name->str, ".exe")))
        g_string_truncate(name, name->len - strlen(".dll"));
    g_strcanon(name->str, NAME_CHARACTERS, '_');

    json_auto_t *labels = settings_labels_with(pyroscope->settings, own);

    json_object_foreach(labels, key, label)
    {
        g_autofree char *value = g_strdelimit(g_strdup(json_string_value(label)), ",{}=", '_');

        g_string_append_printf(name, "%s%s=%s", separator, key, value);
        separator = ",";
    }
    return g_string_free(g_string_append_c(name, '}'), false);
}

/* `metrics` share their stacks, and end with NULL. */
static void add_stacks(struct pyroscope *pyroscope, const struct report *report,
                       const struct metric *const *metrics, bool ends_segment)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL), pids = g_hash_table_new(NULL, NULL);

    FOR_EACH_ROW (const struct site_row, site, report_sites(report, metrics[0]->name)->sites)
        g_hash_table_add(keys, GUINT_TO_POINTER(site->pid));
    FOR_EACH_ROW (const struct process_row, process, report->processes) {
        if (!g_hash_table_contains(keys, GUINT_TO_POINTER(process->key)) ||
            !g_hash_table_add(pids, GUINT_TO_POINTER(process->pid)))
            continue;

        g_autofree char *name = name_of(pyroscope, process);
        g_autofree char *key = g_strconcat(metrics[0]->name, " ", name, NULL);
        struct series *series = g_hash_table_lookup(pyroscope->series, key);

        if (!series) {
            series = g_new(struct series, 1);
            *series = (struct series){g_steal_pointer(&name), metrics[0], pprof_new(metrics, true)};
            g_hash_table_insert(pyroscope->series, g_steal_pointer(&key), series);
        }
        pprof_add(series->pprof, report, (struct pprof_share){process->pid, 1, ends_segment});
    }
}

static gboolean send_series(G_GNUC_UNUSED void *key, void *pointer, void *context)
{
    const struct pyroscope *pyroscope = context;
    const struct series *series = pointer;
    struct pprof_period period = pyroscope->period;
    g_autofree char *name = g_uri_escape_string(series->name, NULL, false);

    if (pprof_bytes(series->pprof))
        push_queue_add(
            pyroscope->queue,
            g_strdup_printf("name=%s&from=%" PRIu64 "&until=%" PRIu64
                            "&format=pprof&spyName=allocbpf",
                            name, period.start_wall_ns / NS_PER_S,
                            (period.start_wall_ns + period.duration_ns + NS_PER_S - 1) / NS_PER_S),
            bytes_of_pprof(series->pprof, series->metric, period));
    return true;
}

void pyroscope_add(struct pyroscope *pyroscope, const struct report *report, bool ends_segment)
{
    const struct stacks *all = (const struct stacks *)report->stacks->data;
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();

    period_extend(&pyroscope->period, report);
    for (guint i = 0; i < report->stacks->len; i++) {
        g_ptr_array_add(metrics, (void *)all[i].metric);
        if (i + 1 < report->stacks->len && all[i + 1].tables == all[i].tables)
            continue;
        g_ptr_array_add(metrics, NULL);
        add_stacks(pyroscope, report, (const struct metric *const *)metrics->pdata, ends_segment);
        g_ptr_array_set_size(metrics, 0);
    }
    if (!ends_segment)
        return;
    g_hash_table_foreach_remove(pyroscope->series, send_series, pyroscope);
    pyroscope->period = (struct pprof_period){0};
}
