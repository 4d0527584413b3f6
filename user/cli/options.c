#include "options.h"

#include "triggers.h"

#define DEFAULT_OVERHEAD_PERCENT 2

const char *const command_names[] = {
    [COMMAND_RECORD] = "recording", [COMMAND_REPORT] = "report",
    [COMMAND_DIFF] = "diff",        [COMMAND_PS] = "ps",
    [COMMAND_DOCTOR] = "doctor",    NULL,
};

enum command command_named(const char *word)
{
    for (enum command command = COMMAND_REPORT; word && command < COMMAND_COUNT; command++) {
        if (!g_ascii_strcasecmp(word, command_names[command]))
            return command;
    }
    return COMMAND_RECORD;
}

bool command_has_format(enum command command, const struct format *format)
{
    if (command == COMMAND_PS || command == COMMAND_DOCTOR)
        return format == &text_format || format == &json_format;
    return command != COMMAND_DIFF || format->shows_diffs;
}

struct options *options_new(enum command command)
{
    struct options *options = g_new0(struct options, 1);

    options->command = command;
    options->names = g_ptr_array_new_with_free_func(g_free);
    options->triggers = g_array_new(false, false, sizeof(struct trigger));
    options->serving.labels = g_ptr_array_new_with_free_func(g_free);
    options->implied_words = g_ptr_array_new_with_free_func(g_free);
    options->config.overhead_percent = DEFAULT_OVERHEAD_PERCENT;
    options->config.ring_bytes = DEFAULT_RING_BYTES;
    options->report_formats = g_ptr_array_new();
    options->report_paths = g_ptr_array_new_with_free_func(g_free);
    options->rules.ignored = g_ptr_array_new_with_free_func(g_free);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        options->rules.filters[filter] = g_ptr_array_new_with_free_func(g_free);
    options->rules.view.my_code = g_ptr_array_new_with_free_func(g_free);
    options->rules.view.is_for_diff = command == COMMAND_DIFF;
    options->symbol_paths = g_ptr_array_new_with_free_func(g_free);
    options->output.source_folders = options->symbol_paths;
    options->output.frames = FRAMES_DEFAULT;
    options->format = &text_format;
    options->output.top = DEFAULT_TOP;
    options->output.metric = METRIC_DEFAULT;
    return options;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    g_ptr_array_unref(options->report_paths);
    g_ptr_array_unref(options->implied_words);
    g_free(options->log_path);
    g_strfreev(options->operands);
    g_free(options->config.snapshot_times.control_path);
    g_free(options->config.usdt.provider);
    g_free(options->config.usdt.name);
    g_free(options->config.windows.name);
    g_free(options->config.windows.start);
    g_free(options->config.windows.stop);
    g_free(options->sysroot);
    g_free(options->rules.baseline_path);
    g_ptr_array_unref(options->rules.ignored);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        g_ptr_array_unref(options->rules.filters[filter]);
    g_ptr_array_unref(options->rules.view.my_code);
    g_ptr_array_unref(options->symbol_paths);
    g_ptr_array_unref(options->report_formats);
    g_strfreev(options->config.calls);
    g_ptr_array_unref(options->names);
    g_array_unref(options->triggers);
    g_ptr_array_unref(options->serving.labels);
    g_free(options->serving.push_url);
    g_free(options->serving.token_path);
    g_free(options);
}

bool options_ask_for(const struct options *options, const struct format *format)
{
    return options->format == format || g_ptr_array_find(options->report_formats, format, NULL);
}
