#include "options_set.h"

#include "snapshots/control_file.h"
#include "tables.h"
#include "values.h"

#include <allocbpf/error.h>

#define DEFAULT_CPU_HZ 99
#define MAX_WRITE_BUFFER_BYTES (1U << 30)

/* `format` may be NULL. */
static bool is_format_of(const struct options *options, const struct format *format)
{
    return format && (options->command != COMMAND_DIFF || format->write_diff);
}

/* That of FORMAT:FILE, which `path` is then moved on to; or else that of its extension. */
static const struct format *take_format(const char **path)
{
    size_t length = strcspn(*path, ":");
    g_autofree char *name = g_strndup(*path, length);
    const struct format *format =
        (*path)[length] && (*path)[length + 1] ? format_named(name) : NULL;

    *path += format ? length + 1 : 0;
    return format ? format : format_of_path(*path);
}

static bool add_output(struct options *options, const char *path, GError **error)
{
    const struct format *format = take_format(&path);
    g_autofree char *extensions = format_list(true, options->command == COMMAND_DIFF);
    bool is_recording = options->command == COMMAND_RECORD;

    if (is_recording && !format &&
        (path_has_extension(path, LOG_EXTENSION) ||
         path_has_extension(path, COMPRESSED_LOG_EXTENSION))) {
        if (options->log_path)
            return fail(error, ERROR_USAGE, "a recording writes one log, but -o names two.");
        options->log_path = g_strdup(path);
    } else if (is_format_of(options, format)) {
        g_ptr_array_add(options->report_formats, (void *)format);
        g_ptr_array_add(options->report_paths, g_strdup(path));
    } else {
        return fail(
            error, ERROR_USAGE, "-o picks a format by its extension, so '%s' must end in %s%s.",
            path, is_recording ? LOG_EXTENSION ", " COMPRESSED_LOG_EXTENSION ", " : "", extensions);
    }
    return true;
}

static bool set_format(struct options *options, const char *option, const char *name,
                       GError **error)
{
    g_autofree char *names = format_list(false, options->command == COMMAND_DIFF);

    options->format = format_named(name);
    return is_format_of(options, options->format) ||
           fail(error, ERROR_USAGE, "%s takes %s, not '%s'.", option, names, name);
}

static bool set_choice(struct options *options, int key, const char *option, const char *value,
                       GError **error)
{
    static const char *const sources[] = {"auto", "runtime", "perf-map", NULL};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    int index = 0;

    for (int metric = 0; key == OPTION_METRIC && metric < METRIC_DEFAULT; metric++)
        g_ptr_array_add(names, (char *)metrics[metric].name);
    for (const struct table *const *table = tables; key == OPTION_TABLE && *table; table++)
        g_ptr_array_add(names, (char *)(*table)->name);
    g_ptr_array_add(names, NULL);
    if (!parse_choice(option, value, key == OPTION_SYMBOLS ? sources : (const char **)names->pdata,
                      &index, error))
        return false;
    if (key == OPTION_SYMBOLS)
        options->config.symbols = index;
    else if (key == OPTION_METRIC)
        options->output.metric = index;
    else
        options->output.table = tables[index];
    return true;
}

static bool add_pattern(GPtrArray *patterns, const char *option, const char *value, GError **error)
{
    g_ptr_array_add(patterns, g_strdup(value));
    return *value || fail(error, ERROR_USAGE, "%s needs a pattern.", option);
}

/* Of two limits on one thing, the lower holds. */
static bool set_limit(struct rules *rules, int key, const char *option, const char *value,
                      GError **error)
{
    struct limit *limit = key == OPTION_MAX_BYTES ? &rules->bytes : &rules->objects;
    uint64_t most = 0;

    if (key != OPTION_FAIL_ON_ALLOC &&
        !(key == OPTION_MAX_BYTES ? parse_size : parse_count)(option, value, &most, error))
        return false;
    *limit = (struct limit){true, limit->is_set ? MIN(limit->most, most) : most};
    return true;
}

static bool set_snapshot_times(struct record_config *config, int key, const char *option,
                               const char *value, GError **error)
{
    struct snapshot_times *times = &config->snapshot_times;

    config->modes |= MODE_SNAPSHOT;
    times->has_counter = true;
    if (key == OPTION_GC_DUMPS)
        return control_text_parse(value, strlen(value), &times->counter) ||
               fail(
                   error, ERROR_USAGE,
                   "%s takes a whole number, such as 2, or -1 for every full collection, not '%s'.",
                   option, value);
    g_free(times->control_path);
    times->control_path = g_strdup(value);
    return *value || fail(error, ERROR_USAGE, "%s needs a file.", option);
}

/* A comma also separates patterns, except among a type's parameters or a method's. */
static bool add_calls(struct record_config *config, const char *option, const char *value,
                      GError **error)
{
    guint before = config->calls ? g_strv_length(config->calls) : 0, count = before;

    while (*value) {
        size_t length = 0;

        for (int depth = 0;
             value[length] && value[length] != '\n' && (depth || value[length] != ','); length++)
            depth += !!strchr("<(", value[length]) - !!strchr(">)", value[length]);

        g_autofree char *pattern = g_strstrip(g_strndup(value, length));

        value += length + (value[length] != '\0');
        if (!*pattern)
            continue;
        config->calls = g_renew(char *, config->calls, count + 2);
        config->calls[count++] = g_steal_pointer(&pattern);
        config->calls[count] = NULL;
    }
    return count > before ||
           fail(error, ERROR_USAGE, "%s needs a pattern, such as 'Shop.Cart.*'.", option);
}

static bool set_size(struct options *options, int key, const char *option, const char *value,
                     GError **error)
{
    uint64_t bytes = 0;

    if (!parse_size(option, value, &bytes, error))
        return false;
    if (key == OPTION_WRITE_BUFFER) {
        options->write_buffer_bytes = MIN(bytes, MAX_WRITE_BUFFER_BYTES);
        return true;
    }
    if (bytes < MIN_RING_BYTES || bytes > MAX_RING_BYTES)
        return fail(error, ERROR_USAGE, "%s takes a size from 1M to 1G, not '%s'.", option, value);
    options->config.ring_bytes = 1U << g_bit_storage(bytes - 1);
    return true;
}

static bool is_given(const struct options *options, int key)
{
    return (key == 'p' && options->pid) || (key == 'n' && options->name) ||
           (key == OPTION_USDT && options->config.usdt.name) ||
           (key == OPTION_WINDOW && options->config.modes & MODE_WINDOW);
}

static void set_flag(struct options *options, int key)
{
    options->config.modes |= key == OPTION_ALLOC ? MODE_ALLOC : 0;
    options->config.modes |= key == OPTION_EXACT ? MODE_EXACT : 0;
    options->config.modes |= key == OPTION_GC ? MODE_GC : 0;
    options->config.modes |= key == OPTION_LIFETIME ? MODE_LIFETIME : 0;
    options->config.modes |= key == OPTION_HEAP_SNAPSHOT ? MODE_SNAPSHOT : 0;
    options->config.modes |= key == OPTION_CONTENTION ? MODE_CONTENTION : 0;
    options->config.modes |= key == OPTION_TIMELINE ? MODE_TIMELINE : 0;
    options->config.modes |= key == OPTION_JIT ? MODE_JIT : 0;
    options->config.modes |= key == OPTION_EXCEPTIONS ? MODE_EXCEPTIONS : 0;
    options->wants_help |= key == 'h';
    options->wants_version |= key == 'V';
}

bool options_set(struct options *options, int key, const char *option, const char *argument,
                 GError **error)
{
    g_autofree char *value = value_trimmed(argument ? argument : "");

    if (is_given(options, key))
        return fail(error, ERROR_USAGE, "%s can be given only once.", option);
    if (key >= OPTION_FILTER)
        return add_pattern(options->rules.filters[key - OPTION_FILTER], option, value, error);
    switch (key) {
    case 'p':
        return parse_positive(option, value, &options->pid, error);
    case 'n':
        options->name = g_steal_pointer(&value);
        return *options->name || fail(error, ERROR_USAGE, "%s needs a name.", option);
    case 'd':
        return parse_duration(option, value, &options->duration_ns, error);
    case OPTION_GC_DUMPS:
    case OPTION_GC_COMMANDS:
        return set_snapshot_times(&options->config, key, option, value, error);
    case OPTION_CALLS:
        options->config.modes |= MODE_CALLS;
        return add_calls(&options->config, option, value, error);
    case OPTION_RING_SIZE:
    case OPTION_WRITE_BUFFER:
        return set_size(options, key, option, value, error);
    case OPTION_WINDOW:
        options->config.modes |= MODE_WINDOW;
        return parse_window(option, value, &options->config.windows, error);
    case OPTION_FAIL_ON_ALLOC:
    case OPTION_MAX_BYTES:
    case OPTION_MAX_OBJECTS:
        return set_limit(&options->rules, key, option, value, error);
    case OPTION_WARMUP:
        return parse_warmup(option, value, &options->rules, error);
    case OPTION_IGNORE:
        return add_pattern(options->rules.ignored, option, value, error);
    case OPTION_FROM:
        return parse_moment(option, value, &options->rules.from_ns, error);
    case OPTION_TO:
        return parse_duration(option, value, &options->rules.to_ns, error);
    case OPTION_EVERY:
        return parse_duration(option, value, &options->every_ns, error);
    case OPTION_KEEP:
        return parse_positive(option, value, &options->keep, error);
    case OPTION_STAT:
        options->config.modes |= MODE_CPU;
        options->config.cpu_hz = options->config.cpu_hz ? options->config.cpu_hz : DEFAULT_CPU_HZ;
        return true;
    case 'F':
        options->config.modes |= MODE_CPU;
        return parse_frequency(option, value, &options->config.cpu_hz, error);
    case OPTION_USDT:
        options->config.modes |= MODE_USDT;
        return parse_usdt(option, value, &options->config.usdt, error);
    case OPTION_OVERHEAD:
        return parse_percent(option, value, &options->config.overhead_percent, error);
    case OPTION_SYMBOLS:
    case OPTION_METRIC:
    case OPTION_TABLE:
        return set_choice(options, key, option, value, error);
    case OPTION_TOP:
        options->output.is_top_given = true;
        return parse_positive(option, value, &options->output.top, error);
    case 'o':
        return add_output(options, value, error);
    case 'f':
        return set_format(options, option, value, error);
    default:
        set_flag(options, key);
        return true;
    }
}
