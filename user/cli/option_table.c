#include "option_table.h"

#include "continuous_options.h"
#include "option_setters.h"

#define AT(member) offsetof(struct options, member)

enum {
    RECORD = 1 << COMMAND_RECORD,
    REPORT = 1 << COMMAND_REPORT,
    DIFF = 1 << COMMAND_DIFF,
    DOCTOR = 1 << COMMAND_DOCTOR,
    REPORTING = RECORD | REPORT | DIFF,
    EVERY = (1 << COMMAND_COUNT) - 1,
};

/* Modes that are plain flags have their rows in modes.h. */
static const struct option_row rows[] = {
    {GROUP_TARGET, RECORD | DOCTOR, 'p', "pid", "PID", "attach to this process", set_positive,
     AT(pid), .is_once = true},
    {GROUP_TARGET, RECORD, 'n', "name", "NAME",
     "attach to the process with this executable or entry assembly; beside a command, record only "
     "its processes of that name. Beside --all it may repeat",
     add_text, AT(names)},
    {GROUP_TARGET, RECORD, 0, "all", NULL,
     "every .NET and Mono process, those that start later too, under one budget", set_flag,
     AT(config.is_all)},

    {GROUP_MODES, RECORD, 0, "gc-dumps", "N",
     "a heap snapshot at each of the next N full GCs; -1 for all", set_snapshot_counter,
     AT(config.snapshot_times), MODE_SNAPSHOT},
    {GROUP_MODES, RECORD, 0, "gc-commands", "FILE",
     "take that N from FILE, and again whenever it is modified", set_snapshot_control,
     AT(config.snapshot_times), MODE_SNAPSHOT},
    {GROUP_MODES, RECORD, 0, "calls", "PATTERN",
     "exact counts and times of the methods that match, such as Cart.Add or 'Shop.*'. It needs a "
     "launch, and may repeat",
     add_call_patterns, AT(config.calls), MODE_CALLS},
    {GROUP_MODES, RECORD, 0, "usdt", "PROVIDER:NAME[,size=ARG][,type=ARG][,length=ARG]",
     "each hit of that probe as an allocation. ARG counts from 0. The type is a C string, unless "
     "another argument has its length",
     set_usdt, AT(config.usdt), MODE_USDT, .is_once = true},

    {GROUP_RECORDING, RECORD, 0, "window", "SOURCE",
     "keep only what is allocated between a start and a stop event. SOURCE is an "
     "EventSource's name, NAME:START,STOP, or marker for liballocbpf_marker.so. Implies --exact",
     set_window, AT(config.windows), MODE_WINDOW, .is_once = true},
    {GROUP_RECORDING, RECORD, 0, "window-scope", "SCOPE",
     "what a window covers: the work that flows from it across await (the default), its thread, or "
     "every thread:",
     set_choice, AT(config.windows.scope), .list_choices = list_window_scopes},
    {GROUP_RECORDING, RECORD, 'F', "frequency", "HZ",
     "CPU samples a second on each core (99); implies --stat", set_frequency, AT(config.cpu_hz),
     MODE_CPU},
    {GROUP_RECORDING, RECORD, 0, "overhead", "PERCENT",
     "the share of the target's CPU that sampling may cost (2); at 100 the probes stay armed",
     set_percent, AT(config.overhead_percent)},
    {GROUP_RECORDING, RECORD, 'd', "duration", "TIME",
     "stop after TIME: 30s, 500ms, 2m, 1h. A command is still waited for", set_duration,
     AT(duration_ns)},
    {GROUP_RECORDING, RECORD, 0, "symbols", "SOURCE", "where names of JIT code come from:",
     set_choice, AT(config.symbols), .list_choices = list_symbol_sources},
    {GROUP_RECORDING, RECORD, 0, "ring-size", "SIZE",
     "room for records on their way from the kernel (8M)", set_ring_size, AT(config.ring_bytes)},
    {GROUP_RECORDING, RECORD, 0, "write-buffer", "SIZE",
     "how much of a report's file is written at a time", set_size, AT(write_buffer_bytes)},
    {GROUP_RECORDING, RECORD, 0, "profile", "logging:OPTION,...",
     "take the options of Mono's logging profiler: see below", add_logging_options},

    {GROUP_CONTINUOUS, RECORD, 0, "every", "TIME",
     "start a new log segment, and new files for each -o, every TIME", set_duration, AT(every_ns)},
    {GROUP_CONTINUOUS, RECORD, 0, "keep", "N",
     "delete all but the newest N segments, those of earlier runs too", set_positive,
     AT(retention.keep)},
    {GROUP_CONTINUOUS, RECORD, 0, "keep-bytes", "SIZE",
     "delete the oldest segments, so that all their files stay within SIZE", set_quota,
     AT(retention.keep_bytes)},
    {GROUP_CONTINUOUS, RECORD, 0, "trigger", "CONDITION",
     "keep the segments around the moment when a process has 'rss>2G', 'memory>85%' of its "
     "cgroup's limit, a 'pause>200ms' or a 'rate>500M' a second. --heap-shot takes a snapshot "
     "then, and only then. It may repeat",
     add_trigger, AT(triggers)},
    {GROUP_CONTINUOUS, RECORD, 0, "listen", "[HOST:]PORT",
     "serve /targets, /metrics, /debug/pprof and the page, at 127.0.0.1 unless HOST is given. "
     "Without --every, this and --push imply --every 10s --keep 60",
     set_listen_address, AT(serving.address), .is_once = true},
    {GROUP_CONTINUOUS, RECORD, 0, "push", "URL",
     "send each segment to this Pyroscope server. With USER@ in it, the token is a password",
     set_push_url, AT(serving.push_url), .is_once = true},
    {GROUP_CONTINUOUS, RECORD, 0, "token-file", "FILE",
     "the secret that --push sends, and that --listen asks for", set_text, AT(serving.token_path),
     .is_once = true},
    {GROUP_CONTINUOUS, RECORD, 0, "no-token", NULL,
     "let --listen serve anyone where it would need a token: at an address that is not loopback",
     set_flag, AT(serving.needs_no_token)},
    {GROUP_CONTINUOUS, RECORD, 0, "label", "KEY=VALUE",
     "a label on all that is served or pushed; may repeat", add_label, AT(serving.labels)},

    {GROUP_FILTERS, REPORT | DIFF, 0, "from", "TIME",
     "only from TIME after the start of the recording, or from a time of day in UTC: 03:12, "
     "2027-01-31T03:12:30Z",
     set_from, AT(rules.from_ns)},
    {GROUP_FILTERS, REPORT | DIFF, 0, "to", "TIME", "only up to such a TIME", set_to,
     AT(rules.to_ns)},
    {GROUP_FILTERS, REPORT | DIFF, 0, "process", "PID|NAME", "only this process; may repeat",
     add_pattern, AT(rules.filters[FILTER_PROCESS])},
    {GROUP_FILTERS, REPORT | DIFF, 0, "thread", "TID|NAME", "only this thread; may repeat",
     add_pattern, AT(rules.filters[FILTER_THREAD])},
    {GROUP_FILTERS, REPORT | DIFF, 0, "type", "NAME", "only allocations of this type; may repeat",
     add_pattern, AT(rules.filters[FILTER_TYPE])},
    {GROUP_FILTERS, REPORT | DIFF, 0, "method", "NAME",
     "only stacks with this method in them; may repeat", add_pattern,
     AT(rules.filters[FILTER_METHOD])},
    {GROUP_FILTERS, REPORT | DIFF, 0, "route", "PATTERN",
     "only the work of requests with this route, such as 'GET /orders/*'; may repeat", add_pattern,
     AT(rules.filters[FILTER_ROUTE])},
    {GROUP_FILTERS, REPORTING, 0, "ignore", "PATTERN",
     "leave out allocations whose type or any frame has this name; may repeat", add_pattern,
     AT(rules.ignored)},

    {GROUP_LIMITS, RECORD | REPORT, 0, "fail-on-alloc", NULL, "allow no allocation", limit_count,
     AT(rules.objects)},
    {GROUP_LIMITS, RECORD | REPORT, 0, "max-alloc-bytes", "SIZE",
     "allow this much: 4096, 64K, 1.5M", limit_size, AT(rules.bytes)},
    {GROUP_LIMITS, RECORD | REPORT, 0, "max-alloc-objects", "N", "allow this many", limit_count,
     AT(rules.objects)},
    {GROUP_LIMITS, RECORD | REPORT, 0, "max-window-bytes", "SIZE", "allow this much in each window",
     limit_size, AT(rules.window_bytes)},
    {GROUP_LIMITS, RECORD | REPORT, 0, "baseline", "LOG",
     "allow each window id, or without windows the total, as many bytes as it has in LOG", set_text,
     AT(rules.baseline_path), .is_once = true},
    {GROUP_LIMITS, RECORD | REPORT, 0, "tolerance", "PERCENT", "and this much more (0)",
     set_allowance, AT(rules.tolerance)},
    {GROUP_LIMITS, DIFF, 0, "fail-on-growth", "PERCENT",
     "allow the total, each route and each window id to grow by this much, or within the noise",
     set_allowance, AT(rules.growth)},
    {GROUP_LIMITS, RECORD | REPORT, 0, "warmup", "N|TIME",
     "report a process's first N windows or first TIME, but hold them to no limit", set_warmup,
     AT(rules)},

    {GROUP_REPORT, EVERY, 'f', "format", "NAME", "of standard output (text):", set_format,
     .list_choices = list_formats},
    {GROUP_REPORT, REPORTING, 'o', "output", "FILE",
     "also write FILE, in the format of its extension, or as FORMAT:FILE says; may repeat. In a "
     "recording, FILE.mlpd or FILE.mlpd.gz names the log (allocbpf-PID.mlpd), and an old log "
     "becomes FILE.mlpd.old",
     add_output},
    {GROUP_REPORT, REPORTING, 0, "metric", "NAME",
     "the value in flame graphs (the first recorded):", set_metric, .list_choices = list_metrics},
    {GROUP_REPORT, REPORTING, 0, "table", "NAME", "the table in CSV:", set_table,
     .list_choices = list_tables},
    {GROUP_REPORT, REPORTING, 0, "top", "N",
     "rows in each table of the text report (10), and in CSV (all)", set_top, AT(output.top)},
    {GROUP_REPORT, RECORD | REPORT, 0, "frames", "N",
     "frames of each stack in the text report; 0 for all. By default, library frames are folded",
     set_frames, AT(output.frames)},
    {GROUP_REPORT, RECORD | REPORT, 0, "show-strings", NULL,
     "show the texts that a snapshot or a core dump has the most copies of. No log gets them",
     set_flag, AT(config.shows_strings)},
    {GROUP_REPORT, REPORT | DIFF, 0, "sysroot", "DIR",
     "where a core dump's binaries are: under their own paths, or side by side", set_text,
     AT(sysroot), .is_once = true},
    {GROUP_REPORT, REPORTING, 0, "symbol-path", "DIR",
     "look for PDBs and source files here too, and below; may repeat", add_folder,
     AT(symbol_paths)},
    {GROUP_REPORT, REPORTING, 0, "lines", NULL, "in folded, SVG and speedscope, a frame is a line",
     set_flag, AT(rules.view.is_by_line)},
    {GROUP_REPORT, REPORTING, 0, "no-inlined", NULL, "inlined methods count as their callers",
     set_flag, AT(rules.view.hides_inlined)},
    {GROUP_REPORT, REPORTING, 0, "no-cut", NULL,
     "keep the frames below resumed work: the thread pool, or whoever completed the task", set_flag,
     AT(rules.view.is_physical)},
    {GROUP_REPORT, REPORTING, 0, "just-my-code", NULL,
     "leave other frames out of stacks; their cost goes to the nearest frame of yours", set_flag,
     AT(rules.view.is_just_my_code)},
    {GROUP_REPORT, REPORTING, 0, "my-code", "PATTERN",
     "an assembly or namespace that is yours (all but the runtime's and ASP.NET Core's); may "
     "repeat",
     add_pattern, AT(rules.view.my_code)},

    {GROUP_OTHER, EVERY, 'h', "help", NULL, "print this", set_flag, AT(wants_help)},
    {GROUP_OTHER, EVERY, 'V', "version", NULL, "print the version", set_flag, AT(wants_version)},
};

const struct option_row *option_table(void)
{
    static struct option_row table[MODE_COUNT + G_N_ELEMENTS(rows) + 1];
    struct option_row *next = table;

    if (table->name)
        return table;
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        const struct mode_row *mode = mode_row(i);

        if (!(mode->traits & TRAIT_VALUE))
            *next++ =
                (struct option_row){GROUP_MODES,        RECORD,           .name = mode->option,
                                    .help = mode->help, .modes = 1U << i, .alias = mode->alias};
    }
    memcpy(next, rows, sizeof(rows));
    return table;
}

const struct option_row *option_find(const char *typed)
{
    bool is_long = g_str_has_prefix(typed, "--");

    for (const struct option_row *row = option_table(); row->name; row++) {
        if (is_long ? !strcmp(typed + 2, row->name) || !g_strcmp0(typed + 2, row->alias)
                    : row->letter && !strcmp(typed, (char[]){'-', row->letter, '\0'}))
            return row;
    }
    return NULL;
}

char **option_spellings(enum command command, const char *dashes)
{
    GPtrArray *spellings = g_ptr_array_new();

    for (const struct option_row *row = option_table(); row->name; row++) {
        if (option_is_for(row, command))
            g_ptr_array_add(spellings, g_strconcat(dashes, row->name, NULL));
        if (option_is_for(row, command) && row->alias)
            g_ptr_array_add(spellings, g_strconcat(dashes, row->alias, NULL));
    }
    g_ptr_array_add(spellings, NULL);
    return (char **)g_ptr_array_free(spellings, false);
}
