#include "options.h"

#include "values.h"

#include <allocbpf/error.h>
#include <getopt.h>

#define DEFAULT_OVERHEAD_PERCENT 2
#define DEFAULT_TOP 10

enum {
    OPERAND = 1, /* what getopt gives for an argument that is no option */
    OPTION_ALLOC = 256,
    OPTION_OVERHEAD,
    OPTION_SYMBOLS,
    OPTION_METRIC,
    OPTION_TOP,
};

static const char short_options[] = "-:p:n:d:o:f:hV";

static const struct option long_options[] = {
    {"pid", required_argument, NULL, 'p'},
    {"name", required_argument, NULL, 'n'},
    {"duration", required_argument, NULL, 'd'},
    {"alloc", no_argument, NULL, OPTION_ALLOC},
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

static bool is_for_recording(int key)
{
    return key == 'p' || key == 'n' || key == 'd' || key == OPTION_ALLOC ||
           key == OPTION_OVERHEAD || key == OPTION_SYMBOLS;
}

static bool add_output(struct options *options, const char *path, GError **error)
{
    g_autofree char *extensions = format_list(true);
    bool is_recording = options->command == COMMAND_RECORD;

    if (is_recording && path_has_extension(path, LOG_EXTENSION)) {
        if (options->log_path)
            return fail(error, ERROR_USAGE, "a recording writes one log, but -o names two.");
        options->log_path = g_strdup(path);
    } else if (format_of_path(path)) {
        g_ptr_array_add(options->report_paths, g_strdup(path));
    } else {
        return fail(error, ERROR_USAGE,
                    "-o picks a format by its extension, so '%s' must end in %s%s.", path,
                    is_recording ? LOG_EXTENSION ", " : "", extensions);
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
    static const char *const metrics[] = {"bytes", "objects", NULL};
    int index = 0;

    if (!parse_choice(option, value, key == OPTION_SYMBOLS ? sources : metrics, &index, error))
        return false;
    if (key == OPTION_SYMBOLS)
        options->symbols = index;
    else
        options->output.metric = index;
    return true;
}

/* `option` is as it was typed, for messages. */
static bool apply(struct options *options, int key, const char *option, const char *argument,
                  GError **error)
{
    g_autofree char *value = value_trimmed(argument ? argument : "");

    if (options->command == COMMAND_REPORT && is_for_recording(key))
        return fail(error, ERROR_USAGE, "%s is an option for recording, not for report.", option);
    if ((key == 'p' && options->pid) || (key == 'n' && options->name))
        return fail(error, ERROR_USAGE, "%s can be given only once.", option);
    switch (key) {
    case 'p':
        return parse_positive(option, value, &options->pid, error);
    case 'n':
        options->name = g_steal_pointer(&value);
        return *options->name || fail(error, ERROR_USAGE, "%s needs a name.", option);
    case 'd':
        return parse_duration(option, value, &options->duration_ns, error);
    case OPTION_OVERHEAD:
        return parse_percent(option, value, &options->overhead_percent, error);
    case OPTION_SYMBOLS:
    case OPTION_METRIC:
        return set_choice(options, key, option, value, error);
    case OPTION_TOP:
        return parse_positive(option, value, &options->output.top, error);
    case 'o':
        return add_output(options, value, error);
    case 'f':
        return set_format(options, option, value, error);
    default: /* --alloc is also the default */
        options->wants_help |= key == 'h';
        options->wants_version |= key == 'V';
        return true;
    }
}

static bool check_operands(const struct options *options, GError **error)
{
    guint count = options->operands ? g_strv_length(options->operands) : 0;

    if (options->wants_help || options->wants_version)
        return true;
    if (options->command == COMMAND_REPORT)
        return count == 1 || fail(error, ERROR_USAGE, "report takes one log, not %u.", count);
    if (options->pid && (count || options->name))
        return fail(error, ERROR_USAGE,
                    "-p names the target, so it goes with neither -n nor a command.");
    return options->pid || options->name || count ||
           fail(error, ERROR_USAGE, "say what to record: -p PID, -n NAME or -- COMMAND.");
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

struct options *options_parse(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = g_new0(struct options, 1);
    g_autoptr(GPtrArray) operands = g_ptr_array_new_with_free_func(g_free);

    options->overhead_percent = DEFAULT_OVERHEAD_PERCENT;
    options->report_paths = g_ptr_array_new_with_free_func(g_free);
    options->format = &text_format;
    options->output.top = DEFAULT_TOP;
    if (argc > 1 && !g_ascii_strcasecmp(argv[1], "report")) {
        options->command = COMMAND_REPORT;
        argc--;
        argv++;
    }
    if (!read_arguments(options, argc, argv, operands, error))
        return NULL;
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
    g_free(options->name);
    g_free(options);
}
