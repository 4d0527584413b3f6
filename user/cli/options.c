#include "options.h"

#include "logging_options.h"
#include "nearest.h"
#include "options_set.h"

#include <allocbpf/error.h>
#include <getopt.h>

#define DEFAULT_OVERHEAD_PERCENT 2
#define DEFAULT_TOP 10
#define OPERAND 1 /* what getopt gives for an argument that is no option */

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
    {"gc", no_argument, NULL, OPTION_GC},
    {"lifetime", no_argument, NULL, OPTION_LIFETIME},
    {"unreachable", no_argument, NULL, OPTION_LIFETIME},
    {"jit", no_argument, NULL, OPTION_JIT},
    {"exceptions", no_argument, NULL, OPTION_EXCEPTIONS},
    {"heap-shot", no_argument, NULL, OPTION_HEAP_SNAPSHOT},
    {"gc-dumps", required_argument, NULL, OPTION_GC_DUMPS},
    {"gc-commands", required_argument, NULL, OPTION_GC_COMMANDS},
    {"contention", no_argument, NULL, OPTION_CONTENTION},
    {"timeline", no_argument, NULL, OPTION_TIMELINE},
    {"calls", required_argument, NULL, OPTION_CALLS},
    {"ring-size", required_argument, NULL, OPTION_RING_SIZE},
    {"write-buffer", required_argument, NULL, OPTION_WRITE_BUFFER},
    {"profile", required_argument, NULL, OPTION_PROFILE},
    {"frequency", required_argument, NULL, 'F'},
    {"usdt", required_argument, NULL, OPTION_USDT},
    {"overhead", required_argument, NULL, OPTION_OVERHEAD},
    {"symbols", required_argument, NULL, OPTION_SYMBOLS},
    {"every", required_argument, NULL, OPTION_EVERY},
    {"keep", required_argument, NULL, OPTION_KEEP},
    {"output", required_argument, NULL, 'o'},
    {"format", required_argument, NULL, 'f'},
    {"metric", required_argument, NULL, OPTION_METRIC},
    {"top", required_argument, NULL, OPTION_TOP},
    {"table", required_argument, NULL, OPTION_TABLE},
    {"from", required_argument, NULL, OPTION_FROM},
    {"to", required_argument, NULL, OPTION_TO},
    {"process", required_argument, NULL, OPTION_FILTER + FILTER_PROCESS},
    {"thread", required_argument, NULL, OPTION_FILTER + FILTER_THREAD},
    {"type", required_argument, NULL, OPTION_FILTER + FILTER_TYPE},
    {"method", required_argument, NULL, OPTION_FILTER + FILTER_METHOD},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {NULL},
};

static const char *const command_names[] = {
    [COMMAND_RECORD] = "recording", [COMMAND_REPORT] = "report",
    [COMMAND_DIFF] = "diff",        [COMMAND_PS] = "ps",
    [COMMAND_DOCTOR] = "doctor",    NULL,
};

static bool is_option_of(enum command command, int key)
{
    if (command == COMMAND_RECORD)
        return key < OPTION_FROM;
    if (key == 'f' || key == 'h' || key == 'V')
        return true;
    if (command == COMMAND_PS || command == COMMAND_DOCTOR)
        return command == COMMAND_DOCTOR && key == 'p';
    return key == 'o' || key >= (command == COMMAND_DIFF ? OPTION_IGNORE : OPTION_FAIL_ON_ALLOC);
}

static bool apply(struct options *options, int key, const char *option, const char *argument,
                  GError **error)
{
    if (!is_option_of(options->command, key))
        return fail(error, ERROR_USAGE, "%s is an option for %s, not for %s.", option,
                    key < OPTION_FAIL_ON_ALLOC ? "recording" : "report",
                    command_names[options->command]);
    return options_set(options, key, option, argument, error);
}

/* The option in `word` as it was typed, without its value. */
static char *typed_option(const char *word, int key)
{
    if (g_str_has_prefix(word, "--"))
        return g_strndup(word, strcspn(word, "="));
    return g_strdup_printf("-%c", key == '?' || key == ':' ? optopt : key);
}

static bool fail_as_unknown(enum command command, const char *typed, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *start = typed + strspn(typed, "-");
    g_autofree char *name = g_strndup(start, strcspn(start, "="));
    bool is_near = false;

    for (const struct option *option = long_options; option->name; option++) {
        if (is_option_of(command, option->val))
            g_ptr_array_add(names, (char *)option->name);
    }
    g_ptr_array_add(names, NULL);

    const char *nearest = nearest_name(name, (const char *const *)names->pdata, &is_near);

    return is_near ? fail(error, ERROR_USAGE, "there is no option %s. Did you mean --%s?", typed,
                          nearest)
                   : fail(error, ERROR_USAGE, "there is no option %s.", typed);
}

static bool fail_as_no_command(const char *word, GError **error)
{
    bool is_near = false;
    const char *nearest = nearest_name(word, &command_names[COMMAND_REPORT], &is_near);

    if (is_near && g_ascii_strcasecmp(word, nearest))
        return fail(error, ERROR_USAGE, "there is no command %s. Did you mean %s?", word, nearest);
    return fail(error, ERROR_USAGE,
                "'%s' is not a command of allocbpf. To launch it, put -- before it.", word);
}

/* Each word of the translation is a long option of ours, with any value after =. */
static bool apply_profile(struct options *options, const char *text, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);

    if (!logging_options_translate(text, words, &options->remark, error))
        return false;
    for (guint i = 0; i < words->len; i++) {
        g_auto(GStrv) pair = g_strsplit(words->pdata[i], "=", 2);
        const struct option *option = long_options;

        while (option[1].name && strcmp(pair[0] + 2, option->name) != 0)
            option++;
        if (!apply(options, option->val, pair[0], pair[1], error))
            return false;
    }
    return true;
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
            return fail_as_no_command(optarg, error);
        if (key == OPERAND) {
            g_ptr_array_add(operands, g_strdup(optarg));
            continue;
        }

        g_autofree char *option = typed_option(argv[word], key);

        /* An abbreviation that works today would break when an option is added. */
        if (key == '?' || (index >= 0 && strcmp(option + 2, long_options[index].name) != 0))
            return fail_as_unknown(options->command,
                                   key == '?' && option[1] == '-' ? argv[word] : option, error);
        if (key == ':')
            return fail(error, ERROR_USAGE, "%s needs a value.", option);
        if (!apply(options, key, option, optarg, error) ||
            (key == OPTION_PROFILE && !apply_profile(options, optarg, error)))
            return false;
    }
    for (int i = optind; i < argc; i++)
        g_ptr_array_add(operands, g_strdup(argv[i]));
    return true;
}

static mode_set imply_modes(mode_set modes, const struct rules *rules)
{
    bool is_usdt_alone =
        (modes & (MODE_USDT | MODE_ALLOC)) == MODE_USDT; /* which is exact already */

    if (rules_have_limits(rules) && !is_usdt_alone)
        modes |= MODE_EXACT;
    for (unsigned i = 0; i < MODE_COUNT; i++)
        modes |= modes & 1U << i ? mode_row(i)->implies : 0;
    return modes ? modes : MODE_ALLOC;
}

struct options *options_parse(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = g_new0(struct options, 1);
    g_autoptr(GPtrArray) operands = g_ptr_array_new_with_free_func(g_free);

    options->config.overhead_percent = DEFAULT_OVERHEAD_PERCENT;
    options->config.ring_bytes = DEFAULT_RING_BYTES;
    options->report_formats = g_ptr_array_new();
    options->report_paths = g_ptr_array_new_with_free_func(g_free);
    options->rules.ignored = g_ptr_array_new_with_free_func(g_free);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        options->rules.filters[filter] = g_ptr_array_new_with_free_func(g_free);
    options->format = &text_format;
    options->output.top = DEFAULT_TOP;
    options->output.metric = METRIC_DEFAULT;
    for (size_t i = COMMAND_REPORT; argc > 1 && command_names[i]; i++) {
        if (!g_ascii_strcasecmp(argv[1], command_names[i]))
            options->command = i;
    }

    int skipped = options->command != COMMAND_RECORD;

    if (!read_arguments(options, argc - skipped, argv + skipped, operands, error))
        return NULL;
    options->config.modes = imply_modes(options->config.modes, &options->rules);
    if (operands->len) {
        g_ptr_array_add(operands, NULL);
        options->operands = (char **)g_ptr_array_steal(operands, NULL);
    }
    return options_check(options, error) ? g_steal_pointer(&options) : NULL;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    g_ptr_array_unref(options->report_paths);
    g_free(options->log_path);
    g_strfreev(options->operands);
    g_free(options->config.snapshot_times.control_path);
    g_free(options->config.usdt.provider);
    g_free(options->config.usdt.name);
    g_free(options->config.windows.name);
    g_free(options->config.windows.start);
    g_free(options->config.windows.stop);
    g_ptr_array_unref(options->rules.ignored);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        g_ptr_array_unref(options->rules.filters[filter]);
    g_ptr_array_unref(options->report_formats);
    g_strfreev(options->config.calls);
    g_free(options->name);
    g_free(options);
}

bool options_ask_for(const struct options *options, const struct format *format)
{
    return options->format == format || g_ptr_array_find(options->report_formats, format, NULL);
}
