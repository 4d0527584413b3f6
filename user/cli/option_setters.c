#include "option_setters.h"

#include "heap/control_file.h"
#include "log_rotator.h"
#include "logging_options.h"
#include "values.h"

#include <allocbpf/error.h>
#include <errno.h>
#include <sys/stat.h>

#define MAX_BUFFER_BYTES (1U << 30)

bool set_flag(const struct setting *setting, G_GNUC_UNUSED GError **error)
{
    *(bool *)setting->place = true;
    return true;
}

static bool has_value(const struct setting *setting, GError **error)
{
    g_autofree char *what = g_ascii_strdown(setting->row->value, -1);

    return *setting->value || fail(error, ERROR_USAGE, "%s needs a %s.", setting->option, what);
}

bool set_text(const struct setting *setting, GError **error)
{
    *(char **)setting->place = g_strdup(setting->value);
    return has_value(setting, error);
}

bool add_text(const struct setting *setting, GError **error)
{
    g_ptr_array_add(*(GPtrArray **)setting->place, g_strdup(setting->value));
    return has_value(setting, error);
}

bool set_positive(const struct setting *setting, GError **error)
{
    return parse_positive(setting->option, setting->value, setting->place, error);
}

bool set_duration(const struct setting *setting, GError **error)
{
    return parse_duration(setting->option, setting->value, setting->place, error);
}

static bool set_bound(const struct setting *setting, struct time_of_day *time,
                      typeof(parse_moment) parse, GError **error)
{
    *time = (struct time_of_day){0};
    *(uint64_t *)setting->place = 0;
    if (strchr(setting->value, ':'))
        return time_of_day_parse(setting->option, setting->value, time, error);
    return parse(setting->option, setting->value, setting->place, error);
}

bool set_from(const struct setting *setting, GError **error)
{
    return set_bound(setting, &setting->options->from, parse_moment, error);
}

bool set_to(const struct setting *setting, GError **error)
{
    return set_bound(setting, &setting->options->to, parse_duration, error);
}

bool set_percent(const struct setting *setting, GError **error)
{
    return parse_percent(setting->option, setting->value, setting->place, error);
}

bool set_usdt(const struct setting *setting, GError **error)
{
    return parse_usdt(setting->option, setting->value, setting->place, error);
}

bool set_window(const struct setting *setting, GError **error)
{
    return parse_window(setting->option, setting->value, setting->place, error);
}

bool set_frequency(const struct setting *setting, GError **error)
{
    return parse_frequency(setting->option, setting->value, setting->place, error);
}

bool set_warmup(const struct setting *setting, GError **error)
{
    return parse_warmup(setting->option, setting->value, setting->place, error);
}

bool set_size(const struct setting *setting, GError **error)
{
    uint64_t *bytes = setting->place;
    bool is_valid = parse_size(setting->option, setting->value, bytes, error);

    *bytes = MIN(*bytes, MAX_BUFFER_BYTES);
    return is_valid;
}

bool set_ring_size(const struct setting *setting, GError **error)
{
    uint64_t bytes = 0;

    if (!parse_size(setting->option, setting->value, &bytes, error))
        return false;
    if (bytes < MIN_RING_BYTES || bytes > MAX_RING_BYTES)
        return fail(error, ERROR_USAGE, "%s takes a size from 1M to 1G, not '%s'.", setting->option,
                    setting->value);
    *(uint32_t *)setting->place = 1U << g_bit_storage(bytes - 1);
    return true;
}

bool set_top(const struct setting *setting, GError **error)
{
    setting->options->output.is_top_given = true;
    return set_positive(setting, error);
}

bool set_frames(const struct setting *setting, GError **error)
{
    uint64_t count = 0;
    bool is_valid = !g_ascii_strcasecmp(setting->value, "all") ||
                    parse_count(setting->option, setting->value, &count, error);

    *(int *)setting->place = (int)MIN(count, MAX_STACK_DEPTH);
    return is_valid;
}

bool add_folder(const struct setting *setting, GError **error)
{
    struct stat status;
    int cause = stat(setting->value, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

    if (cause)
        return fail(error, ERROR_USAGE, "%s takes a folder, not '%s': %s.", setting->option,
                    setting->value, g_strerror(cause));
    g_ptr_array_add(*(GPtrArray **)setting->place, g_strdup(setting->value));
    return true;
}

bool add_pattern(const struct setting *setting, GError **error)
{
    g_ptr_array_add(*(GPtrArray **)setting->place, g_strdup(setting->value));
    return *setting->value || fail(error, ERROR_USAGE, "%s needs a pattern.", setting->option);
}

/* Of two limits on one thing, the lower holds. A flag allows nothing. */
static bool add_limit(const struct setting *setting, typeof(parse_count) parse, GError **error)
{
    struct limit *limit = setting->place;
    uint64_t most = 0;

    if (setting->row->value && !parse(setting->option, setting->value, &most, error))
        return false;
    *limit = (struct limit){true, limit->is_set ? MIN(limit->most, most) : most};
    return true;
}

bool limit_count(const struct setting *setting, GError **error)
{
    return add_limit(setting, parse_count, error);
}

bool limit_size(const struct setting *setting, GError **error)
{
    return add_limit(setting, parse_size, error);
}

bool set_allowance(const struct setting *setting, GError **error)
{
    struct allowance *allowance = setting->place;

    allowance->is_set = true;
    return parse_any_percent(setting->option, setting->value, &allowance->percent, error);
}

bool set_snapshot_counter(const struct setting *setting, GError **error)
{
    struct snapshot_times *times = setting->place;

    times->has_counter = true;
    return control_text_parse(setting->value, strlen(setting->value), &times->counter) ||
           fail(error, ERROR_USAGE,
                "%s takes a whole number, such as 2, or -1 for every full GC, not '%s'.",
                setting->option, setting->value);
}

bool set_snapshot_control(const struct setting *setting, GError **error)
{
    struct snapshot_times *times = setting->place;

    times->has_counter = true;
    g_free(times->control_path);
    times->control_path = g_strdup(setting->value);
    return has_value(setting, error);
}

/* A comma also separates patterns, except among a type's parameters or a method's. */
bool add_call_patterns(const struct setting *setting, GError **error)
{
    char ***patterns = setting->place;
    guint before = *patterns ? g_strv_length(*patterns) : 0, count = before;

    for (const char *value = setting->value; *value;) {
        size_t length = 0;

        for (int depth = 0;
             value[length] && value[length] != '\n' && (depth || value[length] != ','); length++)
            depth += !!strchr("<(", value[length]) - !!strchr(">)", value[length]);

        g_autofree char *pattern = g_strstrip(g_strndup(value, length));

        value += length + (value[length] != '\0');
        if (!*pattern)
            continue;
        *patterns = g_renew(char *, *patterns, count + 2);
        (*patterns)[count++] = g_steal_pointer(&pattern);
        (*patterns)[count] = NULL;
    }
    return count > before ||
           fail(error, ERROR_USAGE, "%s needs a pattern, such as 'Shop.Cart.*'.", setting->option);
}

bool add_logging_options(const struct setting *setting, GError **error)
{
    return logging_options_translate(setting->value, setting->options->implied_words,
                                     &setting->options->remark, error);
}

static bool choose(const struct setting *setting, int *index, GError **error)
{
    g_auto(GStrv) choices = option_choices(setting->row, setting->options->command);

    return parse_choice(setting->option, setting->value, (const char *const *)choices, index,
                        error);
}

bool set_choice(const struct setting *setting, GError **error)
{
    return choose(setting, setting->place, error);
}

void list_symbol_sources(G_GNUC_UNUSED enum command command, GStrvBuilder *choices)
{
    g_strv_builder_add_many(choices, "auto", "runtime", "perf-map", NULL);
}

void list_window_scopes(G_GNUC_UNUSED enum command command, GStrvBuilder *choices)
{
    const char *names[] = {
        [SCOPE_ASYNC] = "async", [SCOPE_THREAD] = "thread", [SCOPE_PROCESS] = "process", NULL};

    g_strv_builder_addv(choices, names);
}

void list_metrics(G_GNUC_UNUSED enum command command, GStrvBuilder *choices)
{
    g_strv_builder_addv(choices, (const char **)metric_names());
}

bool set_metric(const struct setting *setting, GError **error)
{
    int index = 0;
    bool is_valid = choose(setting, &index, error);

    setting->options->output.metric = metric_named(metric_names()[index]);
    return is_valid;
}

void list_tables(G_GNUC_UNUSED enum command command, GStrvBuilder *choices)
{
    g_strv_builder_addv(choices, (const char **)table_names());
}

bool set_table(const struct setting *setting, GError **error)
{
    int index = 0;
    bool is_valid = choose(setting, &index, error);

    setting->options->output.table = table_named(table_names()[index]);
    return is_valid;
}

void list_formats(enum command command, GStrvBuilder *choices)
{
    for (const struct format *const *format = formats; *format; format++) {
        if (command_has_format(command, *format))
            g_strv_builder_add(choices, (*format)->name);
    }
}

bool set_format(const struct setting *setting, GError **error)
{
    setting->options->format = format_named(setting->value);
    return choose(setting, &(int){0}, error);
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

bool add_output(const struct setting *setting, GError **error)
{
    struct options *options = setting->options;
    const char *path = setting->value;
    const struct format *format = take_format(&path);
    g_autofree char *extensions = format_list(true, options->command == COMMAND_DIFF);
    bool is_recording = options->command == COMMAND_RECORD;

    if (is_recording && !format &&
        (path_has_extension(path, LOG_EXTENSION) ||
         path_has_extension(path, COMPRESSED_LOG_EXTENSION))) {
        if (options->log_path)
            return fail(error, ERROR_USAGE, "a recording writes one log, but -o names two.");
        options->log_path = g_strdup(path);
    } else if (format && command_has_format(options->command, format)) {
        g_ptr_array_add(options->report_formats, (void *)format);
        g_ptr_array_add(options->report_paths, g_strdup(path));
    } else {
        return fail(
            error, ERROR_USAGE, "-o picks a format by its extension, so '%s' must end in %s%s.",
            path, is_recording ? LOG_EXTENSION ", " COMPRESSED_LOG_EXTENSION ", " : "", extensions);
    }
    return true;
}
