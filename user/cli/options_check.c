#include "options_check.h"

#include "continuous_options.h"

#include <allocbpf/error.h>
#include <unistd.h>

static bool check_output(const struct options *options, GError **error)
{
    const struct rules *rules = &options->rules;

    if (options->output.table && !options_ask_for(options, &csv_format))
        return fail(error, ERROR_USAGE,
                    "--table picks the table in CSV: add -f csv or -o FILE.csv.");
    if (rules->tolerance.is_set && !rules->baseline_path)
        return fail(error, ERROR_USAGE, "--tolerance is over a baseline: add --baseline LOG.");
    if (options->format->is_binary && isatty(STDOUT_FILENO))
        return fail(error, ERROR_USAGE, "%s is not for a terminal: write it with -o FILE%s.",
                    options->format->name, options->format->extensions[0]);
    return ((!rules->to_ns || rules->from_ns < rules->to_ns) &&
            (!options->from.has_date || !options->to.has_date ||
             options->from.ns < options->to.ns)) ||
           fail(error, ERROR_USAGE, "--to must be later than --from.");
}

/* By the report of a recording that has only just begun. */
static bool check_that_it_is_recorded(const struct options *options, GError **error)
{
    const struct output_options *output = &options->output;
    g_autoptr(Profile) profile = profile_new(&options->rules);

    event_emit(profile_sink(profile),
               &(struct event){EVENT_SETTINGS, .settings = config_settings(&options->config)});

    g_autoptr(Report) report = report_new(profile, SPELLING_COMPILED);
    struct lack lack;

    if (!report_lacks(report, output->metric, output->table, &lack))
        return true;
    if (lack.table)
        return fail(error, ERROR_USAGE, "--table %s would have no %s: %s.", lack.table,
                    lack.subject, lack.advice);
    return fail(error, ERROR_USAGE, "--metric asks for what would not be recorded: add --%s.",
                lack.option);
}

static bool check_recording(const struct options *options, GError **error)
{
    if (options->config.usdt.name && options->config.modes & MODE_WINDOW)
        return fail(error, ERROR_USAGE, "--window is for a runtime's allocations, not for --usdt.");
    if (options->config.modes & MODE_LIFETIME && options->config.modes & MODE_WINDOW)
        return fail(error, ERROR_USAGE,
                    "--lifetime follows all objects, so it does not go with --window.");
    if (options->rules.warmup_windows && !(options->config.modes & MODE_WINDOW))
        return fail(error, ERROR_USAGE,
                    "--warmup with a bare number counts windows: add --window, or give a time "
                    "such as 5s.");
    if (!(options->config.modes & MODE_WINDOW) &&
        (options->rules.window_bytes.is_set || options->config.windows.scope))
        return fail(error, ERROR_USAGE, "%s is for windows: add --window.",
                    options->config.windows.scope ? "--window-scope" : "--max-window-bytes");
    if (options->config.calls && !options->operands)
        return fail(
            error, ERROR_USAGE,
            "--calls needs a launch, since its hooks must be there when methods are "
            "compiled.\nStart the program with -- COMMAND, or sample a running one with --stat.");
    if (!continuous_options_check(options, error))
        return false;
    if (options->config.is_all && (options->pid || options->operands))
        return fail(error, ERROR_USAGE,
                    "--all names the target, so it goes with neither -p nor a command.");
    if (options->names->len > 1 && !options->config.is_all)
        return fail(error, ERROR_USAGE, "-n can be given only once, unless it picks among --all.");
    if (options->pid && (options->operands || options->names->len))
        return fail(error, ERROR_USAGE,
                    "-p names the target, so it goes with neither -n nor a command.");
    return options->pid || options->names->len || options->operands || options->config.is_all ||
           !modes_have(options->config.modes, TRAIT_PROBES) ||
           fail(error, ERROR_USAGE,
                "say what to record: -p PID, -n NAME, --all or -- COMMAND. Only --stat alone needs "
                "none.");
}

static bool refuse_table_in_diff(GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (const char *const *name = table_names(); *name; name++) {
        if (table_named(*name)->is_in_diff)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", *name);
    }

    gssize last_comma = strrchr(names->str, ',') - names->str;

    g_string_insert(g_string_erase(names, last_comma, 1), last_comma, " and");
    return fail(error, ERROR_USAGE, "a diff has the tables %s.", names->str);
}

static bool check_logs(const struct options *options, GError **error)
{
    const struct table_type *table = options->output.table;
    guint count = options->operands ? g_strv_length(options->operands) : 0, inputs = 0;

    for (guint i = 0; i < count; i++)
        inputs += !strcmp(options->operands[i], "-");
    inputs += !g_strcmp0(options->rules.baseline_path, "-");
    if (inputs > 1)
        return fail(error, ERROR_USAGE, "standard input, -, can be read only once.");
    if (options->command == COMMAND_REPORT)
        return count || fail(error, ERROR_USAGE, "report takes one log or more.");
    if (table && !table->is_in_diff)
        return refuse_table_in_diff(error);
    return count == 2 ||
           fail(error, ERROR_USAGE, "diff takes two logs, OLD and NEW, not %u.", count);
}

bool options_check(const struct options *options, GError **error)
{
    if (options->wants_help || options->wants_version)
        return true;
    if (options->command == COMMAND_PS || options->command == COMMAND_DOCTOR)
        return !options->operands ||
               fail(error, ERROR_USAGE, "%s -f text or -f json.",
                    options->command == COMMAND_PS ? "ps takes no arguments but"
                                                   : "doctor takes only -p PID, and");
    if (options->command == COMMAND_RECORD)
        return check_output(options, error) && check_that_it_is_recorded(options, error) &&
               check_recording(options, error);
    return check_output(options, error) && check_logs(options, error);
}
