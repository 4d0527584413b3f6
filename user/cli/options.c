#include "options.h"

#include "logging_options.h"
#include "nearest.h"
#include "shots/control_file.h"
#include "tables.h"
#include "values.h"

#include <allocbpf/error.h>
#include <getopt.h>

#define DEFAULT_OVERHEAD_PERCENT 2
#define DEFAULT_CPU_HZ 99
#define DEFAULT_TOP 10
#define MAX_WRITE_BUFFER_BYTES (1U << 30)

enum {
    OPERAND = 1, /* what getopt gives for an argument that is no option */
    OPTION_ALLOC = 256,
    OPTION_EXACT,
    OPTION_WINDOW,
    OPTION_STAT,
    OPTION_GC,
    OPTION_LIFETIME,
    OPTION_JIT,
    OPTION_EXCEPTIONS,
    OPTION_HEAP_SHOT,
    OPTION_GC_DUMPS,
    OPTION_GC_COMMANDS,
    OPTION_CONTENTION,
    OPTION_TIMELINE,
    OPTION_CALLS,
    OPTION_RING_SIZE,
    OPTION_WRITE_BUFFER,
    OPTION_PROFILE,
    OPTION_USDT,
    OPTION_OVERHEAD,
    OPTION_SYMBOLS,
    OPTION_EVERY,
    OPTION_KEEP,
    OPTION_FAIL_ON_ALLOC, /* from here on they are for report too */
    OPTION_MAX_BYTES,
    OPTION_MAX_OBJECTS,
    OPTION_WARMUP,
    OPTION_IGNORE, /* and for diff */
    OPTION_METRIC,
    OPTION_TABLE,
    OPTION_TOP,
    OPTION_FROM, /* and no longer for recording */
    OPTION_TO,
    OPTION_FILTER, /* plus an enum filter */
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
    {"gc", no_argument, NULL, OPTION_GC},
    {"lifetime", no_argument, NULL, OPTION_LIFETIME},
    {"unreachable", no_argument, NULL, OPTION_LIFETIME},
    {"jit", no_argument, NULL, OPTION_JIT},
    {"exceptions", no_argument, NULL, OPTION_EXCEPTIONS},
    {"heap-shot", no_argument, NULL, OPTION_HEAP_SHOT},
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
        options->modes.symbols = index;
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

static bool set_shot_times(struct modes *modes, int key, const char *option, const char *value,
                           GError **error)
{
    struct shot_times *times = &modes->shot_times;

    modes->shots = times->has_counter = true;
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
static bool add_calls(struct modes *modes, const char *option, const char *value, GError **error)
{
    guint before = modes->calls ? g_strv_length(modes->calls) : 0, count = before;

    while (*value) {
        size_t length = 0;

        for (int depth = 0;
             value[length] && value[length] != '\n' && (depth || value[length] != ','); length++)
            depth += !!strchr("<(", value[length]) - !!strchr(">)", value[length]);

        g_autofree char *pattern = g_strstrip(g_strndup(value, length));

        value += length + (value[length] != '\0');
        if (!*pattern)
            continue;
        modes->calls = g_renew(char *, modes->calls, count + 2);
        modes->calls[count++] = g_steal_pointer(&pattern);
        modes->calls[count] = NULL;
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
    options->modes.ring_bytes = 1U << g_bit_storage(bytes - 1);
    return true;
}

static bool is_given(const struct options *options, int key)
{
    return (key == 'p' && options->pid) || (key == 'n' && options->name) ||
           (key == OPTION_USDT && options->modes.usdt.name) ||
           (key == OPTION_WINDOW && modes_have_windows(&options->modes));
}

static void set_flag(struct options *options, int key)
{
    options->modes.alloc |= key == OPTION_ALLOC;
    options->modes.is_exact |= key == OPTION_EXACT;
    options->modes.gc_details |= key == OPTION_GC;
    options->modes.lifetimes |= key == OPTION_LIFETIME;
    options->modes.shots |= key == OPTION_HEAP_SHOT;
    options->modes.contention |= key == OPTION_CONTENTION;
    options->modes.timeline |= key == OPTION_TIMELINE;
    options->modes.jit |= key == OPTION_JIT;
    options->modes.throws |= key == OPTION_EXCEPTIONS;
    options->wants_help |= key == 'h';
    options->wants_version |= key == 'V';
}

/* `option` is as it was typed, for messages. */
static bool apply(struct options *options, int key, const char *option, const char *argument,
                  GError **error)
{
    g_autofree char *value = value_trimmed(argument ? argument : "");

    if (!is_option_of(options->command, key))
        return fail(error, ERROR_USAGE, "%s is an option for %s, not for %s.", option,
                    key < OPTION_FAIL_ON_ALLOC ? "recording" : "report",
                    command_names[options->command]);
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
        return set_shot_times(&options->modes, key, option, value, error);
    case OPTION_CALLS:
        return add_calls(&options->modes, option, value, error);
    case OPTION_RING_SIZE:
    case OPTION_WRITE_BUFFER:
        return set_size(options, key, option, value, error);
    case OPTION_WINDOW:
        return parse_window(option, value, &options->modes.windows, error);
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

static void imply_modes(struct modes *modes, const struct rules *rules)
{
    bool is_usdt_alone = modes->usdt.name && !modes->alloc; /* which is exact already */

    modes->is_exact |= modes_have_windows(modes) || (rules_have_limits(rules) && !is_usdt_alone);
    modes->alloc |=
        modes->is_exact || modes->lifetimes || (!modes->cpu_hz && !modes_use_probes(modes));
}

struct options *options_parse(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = g_new0(struct options, 1);
    g_autoptr(GPtrArray) operands = g_ptr_array_new_with_free_func(g_free);

    options->modes.overhead_percent = DEFAULT_OVERHEAD_PERCENT;
    options->modes.ring_bytes = DEFAULT_RING_BYTES;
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
    imply_modes(&options->modes, &options->rules);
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
    g_free(options->modes.shot_times.control_path);
    g_free(options->modes.usdt.provider);
    g_free(options->modes.usdt.name);
    g_free(options->modes.windows.name);
    g_free(options->modes.windows.start);
    g_free(options->modes.windows.stop);
    g_ptr_array_unref(options->rules.ignored);
    for (int filter = 0; filter < FILTER_COUNT; filter++)
        g_ptr_array_unref(options->rules.filters[filter]);
    g_ptr_array_unref(options->report_formats);
    g_strfreev(options->modes.calls);
    g_free(options->name);
    g_free(options);
}

bool options_ask_for(const struct options *options, const struct format *format)
{
    return options->format == format || g_ptr_array_find(options->report_formats, format, NULL);
}
