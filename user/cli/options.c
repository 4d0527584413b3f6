#include "options.h"

#include "values.h"

#include <allocbpf/error.h>
#include <getopt.h>

#define DEFAULT_OVERHEAD_PERCENT 2
#define DEFAULT_CPU_HZ 99
#define DEFAULT_TOP 10

enum {
    OPERAND = 1, /* what getopt gives for an argument that is no option */
    OPTION_ALLOC = 256,
    OPTION_EXACT,
    OPTION_WINDOW,
    OPTION_STAT,
    OPTION_USDT,
    OPTION_OVERHEAD,
    OPTION_SYMBOLS,
    OPTION_METRIC, /* from here on they are for report too */
    OPTION_TOP,
    OPTION_FAIL_ON_ALLOC,
    OPTION_MAX_BYTES,
    OPTION_MAX_OBJECTS,
    OPTION_WARMUP,
    OPTION_IGNORE,
};

static const char short_options[] = "-:p:n:d:F:o:f:hV";

static const struct option long_options[] = {
    {"pid", required_argument, NULL, 'p'},
    {"name", required_argument, NULL, 'n'},
    {"duration", required_argument, NULL, 'd'},
    {"alloc", no_argument, NULL, OPTION_ALLOC},
    {"exact", no_argument, NULL, OPTION_EXACT},
    {"window", required_argument, NULL, OPTION_WINDOW},
    {"fail-on-alloc", no_argument, NULL, OPTION_FAIL_ON_ALLOC},
    {"max-alloc-bytes", required_argument, NULL, OPTION_MAX_BYTES},
    {"max-alloc-objects", required_argument, NULL, OPTION_MAX_OBJECTS},
    {"warmup", required_argument, NULL, OPTION_WARMUP},
    {"ignore", required_argument, NULL, OPTION_IGNORE},
    {"stat", no_argument, NULL, OPTION_STAT},
    {"cpu", no_argument, NULL, OPTION_STAT},
    {"frequency", required_argument, NULL, 'F'},
    {"usdt", required_argument, NULL, OPTION_USDT},
    {"overhead", required_argument, NULL, OPTION_OVERHEAD},
    {"symbols", required_argument, NULL, OPTION_SYMBOLS},
    {"output", required_argument, NULL, 'o'},
    {"format", required_argument, NULL, 'f'},
    {"metric", required_argument, NULL, OPTION_METRIC},
    {"top", required_argument, NULL, OPTION_TOP},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {NULL},
};

static const char *const command_names[] = {[COMMAND_REPORT] = "report", [COMMAND_PS] = "ps"};

static bool is_option_of(enum command command, int key)
{
    bool is_common = key == 'f' || key == 'h' || key == 'V';
    bool is_for_output = key == 'o' || key >= OPTION_METRIC;

    return command == COMMAND_RECORD || is_common || (command == COMMAND_REPORT && is_for_output);
}

static bool add_output(struct options *options, const char *path, GError **error)
{
    g_autofree char *extensions = format_list(true);
    bool is_recording = options->command == COMMAND_RECORD;

    if (is_recording && (path_has_extension(path, LOG_EXTENSION) ||
                         path_has_extension(path, COMPRESSED_LOG_EXTENSION))) {
        if (options->log_path)
            return fail(error, ERROR_USAGE, "a recording writes one log, but -o names two.");
        options->log_path = g_strdup(path);
    } else if (format_of_path(path)) {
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
    g_autofree char *names = format_list(false);

    options->format = format_named(name);
    return options->format ||
           fail(error, ERROR_USAGE, "%s takes %s, not '%s'.", option, names, name);
}

static bool set_choice(struct options *options, int key, const char *option, const char *value,
                       GError **error)
{
    static const char *const sources[] = {"auto", "runtime", "perf-map", NULL};
    static const char *const metrics[] = {"bytes", "objects", "cpu", NULL};
    int index = 0;

    if (!parse_choice(option, value, key == OPTION_SYMBOLS ? sources : metrics, &index, error))
        return false;
    if (key == OPTION_SYMBOLS)
        options->modes.symbols = index;
    else
        options->output.metric = index;
    return true;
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

static bool is_given(const struct options *options, int key)
{
    return (key == 'p' && options->pid) || (key == 'n' && options->name) ||
           (key == OPTION_USDT && options->modes.usdt.name) ||
           (key == OPTION_WINDOW && modes_have_windows(&options->modes));
}

/* `option` is as it was typed, for messages. */
static bool apply(struct options *options, int key, const char *option, const char *argument,
                  GError **error)
{
    g_autofree char *value = value_trimmed(argument ? argument : "");

    if (!is_option_of(options->command, key))
        return fail(error, ERROR_USAGE, "%s is an option for recording, not for %s.", option,
                    command_names[options->command]);
    if (is_given(options, key))
        return fail(error, ERROR_USAGE, "%s can be given only once.", option);
    switch (key) {
    case 'p':
        return parse_positive(option, value, &options->pid, error);
    case 'n':
        options->name = g_steal_pointer(&value);
        return *options->name || fail(error, ERROR_USAGE, "%s needs a name.", option);
    case 'd':
        return parse_duration(option, value, &options->duration_ns, error);
    case OPTION_ALLOC:
        options->modes.alloc = true;
        return true;
    case OPTION_EXACT:
        options->modes.is_exact = true;
        return true;
    case OPTION_WINDOW:
        return parse_window(option, value, &options->modes.windows, error);
    case OPTION_FAIL_ON_ALLOC:
    case OPTION_MAX_BYTES:
    case OPTION_MAX_OBJECTS:
        return set_limit(&options->rules, key, option, value, error);
    case OPTION_WARMUP:
        return parse_warmup(option, value, &options->rules, error);
    case OPTION_IGNORE:
        g_ptr_array_add(options->rules.ignored, g_strdup(value));
        return *value || fail(error, ERROR_USAGE, "%s needs a pattern.", option);
    case OPTION_STAT:
        options->modes.cpu_hz = options->modes.cpu_hz ? options->modes.cpu_hz : DEFAULT_CPU_HZ;
        return true;
    case 'F':
        return parse_frequency(option, value, &options->modes.cpu_hz, error);
    case OPTION_USDT:
        return parse_usdt(option, value, &options->modes.usdt, error);
    case OPTION_OVERHEAD:
        return parse_percent(option, value, &options->modes.overhead_percent, error);
    case OPTION_SYMBOLS:
    case OPTION_METRIC:
        return set_choice(options, key, option, value, error);
    case OPTION_TOP:
        return parse_positive(option, value, &options->output.top, error);
    case 'o':
        return add_output(options, value, error);
    case 'f':
        return set_format(options, option, value, error);
    default:
        options->wants_help |= key == 'h';
        options->wants_version |= key == 'V';
        return true;
    }
}

static bool records_metric(const struct modes *modes, enum metric metric)
{
    return metric == METRIC_CPU ? modes->cpu_hz > 0 : modes_use_probes(modes);
}

static bool check_operands(const struct options *options, GError **error)
{
    guint count = options->operands ? g_strv_length(options->operands) : 0;

    if (options->wants_help || options->wants_version)
        return true;
    if (options->command == COMMAND_REPORT)
        return count == 1 || fail(error, ERROR_USAGE, "report takes one log, not %u.", count);
    if (options->command == COMMAND_PS)
        return (!count && options->format != &folded_format) ||
               fail(error, ERROR_USAGE, "ps takes no arguments but -f text or -f json.");
    if (options->output.metric != METRIC_DEFAULT &&
        !records_metric(&options->modes, options->output.metric))
        return fail(error, ERROR_USAGE, "--metric asks for what would not be recorded: add %s.",
                    options->output.metric == METRIC_CPU ? "--stat" : "--alloc");
    if (options->modes.usdt.name && modes_have_windows(&options->modes))
        return fail(error, ERROR_USAGE, "--window is for a runtime's allocations, not for --usdt.");
    if (options->rules.warmup_windows && !modes_have_windows(&options->modes))
        return fail(error, ERROR_USAGE,
                    "--warmup with a bare number counts windows: add --window, or give a time "
                    "such as 5s.");
    if (options->pid && (count || options->name))
        return fail(error, ERROR_USAGE,
                    "-p names the target, so it goes with neither -n nor a command.");
    return options->pid || options->name || count || !modes_use_probes(&options->modes) ||
           fail(error, ERROR_USAGE,
                "say what to record: -p PID, -n NAME or -- COMMAND. Only --stat alone needs none.");
}

/* The option in `word` as it was typed, without its value. */
static char *typed_option(const char *word, int key)
{
    if (g_str_has_prefix(word, "--"))
        return g_strndup(word, strcspn(word, "="));
    return g_strdup_printf("-%c", key == '?' || key == ':' ? optopt : key);
}

static bool read_arguments(struct options *options, int argc, char **argv, GPtrArray *operands,
                           GError **error)
{
    optind = 0;
    for (;;) {
        int word = MAX(optind, 1), index = -1;
        int key = getopt_long(argc, argv, short_options, long_options, &index);

        if (key == -1)
            break;
        if (key == OPERAND && options->command == COMMAND_RECORD)
            return fail(error, ERROR_USAGE,
                        "'%s' is not a command of allocbpf. To launch it, put -- before it.",
                        optarg);
        if (key == OPERAND) {
            g_ptr_array_add(operands, g_strdup(optarg));
            continue;
        }

        g_autofree char *option = typed_option(argv[word], key);

        /* An abbreviation that works today would break when an option is added. */
        if (key == '?' || (index >= 0 && strcmp(option + 2, long_options[index].name) != 0))
            return fail(error, ERROR_USAGE, "there is no option %s.",
                        key == '?' && option[1] == '-' ? argv[word] : option);
        if (key == ':')
            return fail(error, ERROR_USAGE, "%s needs a value.", option);
        if (!apply(options, key, option, optarg, error))
            return false;
    }
    for (int i = optind; i < argc; i++)
        g_ptr_array_add(operands, g_strdup(argv[i]));
    return true;
}

static void imply_modes(struct modes *modes, const struct rules *rules)
{
    bool is_usdt_alone = modes->usdt.name && !modes->alloc; /* which is exact already */

    modes->is_exact |= modes_have_windows(modes) || (rules_have_limits(rules) && !is_usdt_alone);
    modes->alloc |= modes->is_exact || (!modes->cpu_hz && !modes->usdt.name);
}

struct options *options_parse(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = g_new0(struct options, 1);
    g_autoptr(GPtrArray) operands = g_ptr_array_new_with_free_func(g_free);

    options->modes.overhead_percent = DEFAULT_OVERHEAD_PERCENT;
    options->report_paths = g_ptr_array_new_with_free_func(g_free);
    options->rules.ignored = g_ptr_array_new_with_free_func(g_free);
    options->format = &text_format;
    options->output.top = DEFAULT_TOP;
    options->output.metric = METRIC_DEFAULT;
    for (size_t i = COMMAND_REPORT; argc > 1 && i < G_N_ELEMENTS(command_names); i++) {
        if (!g_ascii_strcasecmp(argv[1], command_names[i]))
            options->command = i;
    }

    int skipped = options->command != COMMAND_RECORD;

    if (!read_arguments(options, argc - skipped, argv + skipped, operands, error))
        return NULL;
    imply_modes(&options->modes, &options->rules);
    if (operands->len) {
        g_ptr_array_add(operands, NULL);
        options->operands = (char **)g_ptr_array_steal(operands, NULL);
    }
    return check_operands(options, error) ? g_steal_pointer(&options) : NULL;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    g_ptr_array_unref(options->report_paths);
    g_free(options->log_path);
    g_strfreev(options->operands);
    g_free(options->modes.usdt.provider);
    g_free(options->modes.usdt.name);
    g_free(options->modes.windows.name);
    g_free(options->modes.windows.start);
    g_free(options->modes.windows.stop);
    g_ptr_array_unref(options->rules.ignored);
    g_free(options->name);
    g_free(options);
}
