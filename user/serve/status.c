#include "status.h"

#include <allocbpf/units.h>

#define LAG_NS NS_PER_S

struct reading {
    uint64_t time_ns;
    GHashTable *processes; /* by PID */
};

struct status {
    const struct settings *settings;
    GMutex lock;
    json_t *json;     /* the latest */
    GArray *readings; /* back to one that is older than the lag */
};

static const struct series {
    const char *key, *name;
    const char *help;  /* NULL if it goes on from the row before */
    const char *label; /* one more, or NULL */
    bool is_of_process, is_spread;
} all_series[] = {
    {"bytes", "allocated_bytes_total", "Bytes allocated on the managed heap.", NULL, true, true},
    {"objects", "allocated_objects_total", "Objects allocated on the managed heap.", NULL, true,
     true},
    {"gen0", "gc_collections_total", "Collections, by the oldest generation collected.", "0", true},
    {"gen1", "gc_collections_total", NULL, "1", true},
    {"gen2", "gc_collections_total", NULL, "2", true},
    {"pauses", "gc_pauses_total", "Times that the GC stopped the process.", NULL, true},
    {"pause_ns", "gc_pause_seconds_total", "Time that the GC stopped the process.", NULL, true},
    {"cpu_ns", "sampled_cpu_seconds_total", "CPU time, by its samples.", NULL, true, true},
    {"resident", "resident_memory_bytes", "Resident memory.", NULL, true},
    {"managed", "managed_memory_bytes", "The resident part of the managed heap.", NULL, true},
    {"limit", "memory_limit_bytes", "The lowest limit of the process's cgroups.", NULL, true},
    {"used", "memory_limit_used_bytes", "What is in use of that limit.", NULL, true},
    {"count", "processes", "Processes that are being recorded."},
    {"own_cpu_ns", "own_cpu_seconds_total", "CPU time of allocbpf and its helper."},
    {"own_resident", "own_resident_memory_bytes", "Resident memory of allocbpf and its helper."},
    {"lost", "lost_records_total", "Records that did not fit into the ring."},
    {"dropped", "dropped_pieces_total",
     "Parts of the recording that the helper was too busy to take."},
    {"kept", "kept_moments_total", "Triggers and crashes whose segments were kept."},
    {"pushed", "pushed_profiles_total", "Profiles that the server has taken."},
    {"push_failures", "push_failures_total", "Attempts to push that failed."},
    {"push_dropped", "push_dropped_profiles_total", "Profiles that were given up."},
};

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static uint32_t pid_of(const json_t *process)
{
    return (uint32_t)number_at(process, "pid");
}

static json_t *processes_of(const struct status *status)
{
    return json_object_get(status->json, "processes");
}

static void release_json(void *json)
{
    json_decref(json);
}

struct status *status_new(const struct settings *settings)
{
    struct status *status = g_new0(struct status, 1);

    status->settings = settings;
    status->readings = g_array_new(false, false, sizeof(struct reading));
    g_mutex_init(&status->lock);
    return status;
}

static struct reading *reading_at(const struct status *status, guint index)
{
    return &g_array_index(status->readings, struct reading, index);
}

static const json_t *process_in(const struct reading *reading, uint32_t pid)
{
    return g_hash_table_lookup(reading->processes, GUINT_TO_POINTER(pid));
}

void status_update(struct status *status, json_t *json, uint64_t time_ns)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status->lock);
    struct reading reading = {time_ns, g_hash_table_new_full(NULL, NULL, NULL, release_json)};

    json_decref(status->json);
    status->json = json;
    for (size_t i = 0; i < json_array_size(processes_of(status)); i++) {
        json_t *process = json_array_get(processes_of(status), i);

        g_hash_table_insert(reading.processes, GUINT_TO_POINTER(pid_of(process)),
                            json_incref(process));
    }
    g_array_append_val(status->readings, reading);
    while (status->readings->len > 1 && reading_at(status, 1)->time_ns + LAG_NS < time_ns) {
        g_hash_table_unref(reading_at(status, 0)->processes);
        g_array_remove_index(status->readings, 0);
    }
}

bool status_has_process(struct status *status, uint32_t pid)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status->lock);

    return status->json && process_in(reading_at(status, status->readings->len - 1), pid);
}

static json_t *labels_of(const struct status *status, const json_t *process)
{
    return process ? settings_labels_with(status->settings, json_object_get(process, "labels"))
                   : json_deep_copy(status->settings->labels);
}

GBytes *status_targets(struct status *status, const char *host)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status->lock);
    json_auto_t *targets = json_array();

    for (size_t i = 0; i < json_array_size(processes_of(status)); i++) {
        const json_t *process = json_array_get(processes_of(status), i);
        json_t *labels = labels_of(status, process);

        json_object_set(labels, "__param_pid", json_object_get(labels, "pid"));
        json_object_set_new(labels, "__meta_allocbpf_runtime",
                            json_copy(json_object_get(process, "runtime")));
        json_array_append_new(targets, json_pack("{s[s] so}", "targets", host, "labels", labels));
    }

    char *text = json_dumps(targets, JSON_INDENT(2));

    return g_bytes_new_take(text, text ? strlen(text) : 0);
}

static void put_sample(GString *text, const struct series *series, json_t *labels, double value)
{
    const char *key = NULL, *separator = "{";
    json_t *label = NULL;

    if (series->label)
        json_object_set_new(labels, "generation", json_string(series->label));
    g_string_append_printf(text, "allocbpf_%s", series->name);
    json_object_foreach(labels, key, label)
    {
        g_autoptr(GString) escaped = g_string_new(json_string_value(label));

        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        g_string_replace(escaped, "\n", "\\n", 0);
        g_string_append_printf(text, "%s%s=\"%s\"", separator, key, escaped->str);
        separator = ",";
    }
    g_string_append(text, json_object_size(labels) ? "} " : " ");
    if (g_str_has_suffix(series->key, "_ns"))
        g_string_append_printf(text, "%.9f\n", value / (double)NS_PER_S);
    else
        g_string_append_printf(text, "%.0f\n", value);
    json_decref(labels);
}

/* Allocations are settled about once a second. A counter gives them as they were a little longer
 * ago, or a rate over a few scrapes would jump. */
static double value_now(const struct status *status, const struct series *series,
                        const json_t *process)
{
    uint64_t time_ns = now_ns() - LAG_NS;

    for (guint i = 0; series->is_spread && i < status->readings->len; i++) {
        const struct reading *later = reading_at(status, i), *earlier = i ? later - 1 : later;

        if (later->time_ns <= time_ns)
            continue;

        double new = number_at(process_in(later, pid_of(process)), series->key);
        double old = number_at(process_in(earlier, pid_of(process)), series->key);

        return i ? old + (new - old) * (double)(time_ns - earlier->time_ns) /
                             (double)(later->time_ns - earlier->time_ns)
                 : new;
    }
    return number_at(process, series->key);
}

static void put_samples(GString *text, const struct status *status, const struct series *series,
                        uint32_t pid, const json_t *more)
{
    if (!series->is_of_process &&
        (json_object_get(status->json, series->key) || json_object_get(more, series->key)))
        put_sample(text, series, labels_of(status, NULL),
                   number_at(status->json, series->key) + number_at(more, series->key));
    for (size_t i = 0; series->is_of_process && i < json_array_size(processes_of(status)); i++) {
        const json_t *process = json_array_get(processes_of(status), i);

        if ((!pid || pid_of(process) == pid) && json_object_get(process, series->key))
            put_sample(text, series, labels_of(status, process),
                       value_now(status, series, process));
    }
}

GBytes *status_metrics(struct status *status, uint32_t pid, json_t *more)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status->lock);
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(all_series); i++) {
        const struct series *series = &all_series[i];

        if (series->help)
            g_string_append_printf(text, "# HELP allocbpf_%s %s\n# TYPE allocbpf_%s %s\n",
                                   series->name, series->help, series->name,
                                   g_str_has_suffix(series->name, "_total") ? "counter" : "gauge");
        put_samples(text, status, series, pid, more);
    }
    json_decref(more);
    return g_string_free_to_bytes(text);
}
