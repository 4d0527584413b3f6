#include "command_line.h"
#include "support.h"
#include "values.h"

#include <allocbpf/error.h>

static struct options *parse(const char *line, GError **error)
{
    g_autofree char *whole = g_strconcat("allocbpf ", line, NULL);
    g_auto(GStrv) argv = NULL;
    int argc = 0;

    cr_assert(g_shell_parse_argv(whole, &argc, &argv, NULL));
    return options_parse(argv + 1, error);
}

Test(options, times_as_people_type_them)
{
    const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {{"30s", 30000},
                 {"500ms", 500},
                 {"2m", 120000},
                 {"1h", 3600000},
                 {"1.5s", 1500},
                 {"7", 7000},
                 {".5", 500},
                 {" 30 S\r\n", 30000},
                 {"1m30s", 90000},
                 {"2 min", 120000},
                 {"\xef\xbb\xbf"
                  "5s",
                  5000}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t ns = 0;

        cr_assert(parse_duration("-d", cases[i].text, &ns, NULL), "%s", cases[i].text);
        cr_assert_eq(ns, cases[i].ms * 1000000, "%s", cases[i].text);
    }
}

Test(options, values_in_any_case_and_spacing)
{
    g_autoptr(Options) options = parse(
        "-p' 12 ' --overhead=0.5% --symbols Perf-Map -f JSON -o 'A B.MLPD' -o b.Folded", NULL);

    cr_assert(options->pid == 12 && options->config.overhead_percent == 0.5);
    cr_assert(options->config.symbols == SYMBOLS_PERF_MAP && options->format == &json_format);
    cr_assert_str_eq(options->log_path, "A B.MLPD");
    cr_assert_eq(options->report_paths->len, 1);
}

Test(options, what_follows_the_dashes_is_the_commands)
{
    g_autoptr(Options) options = parse("-d 1 -- mono -p --help report", NULL);

    cr_assert_eq(g_strv_length(options->operands), 4);
    cr_assert(options->command == COMMAND_RECORD && !options->wants_help && !options->pid);
}

Test(options, a_reports_log_may_stand_anywhere)
{
    g_autoptr(Options) options = parse("report --top 3 a.mlpd -f folded --metric objects", NULL);

    cr_assert_str_eq(options->operands[0], "a.mlpd");
    cr_assert(options->output.top == 3 && options->output.metric == metric_named("objects"));
}

Test(options, modes_combine_and_alloc_is_the_default)
{
    g_autoptr(Options) plain = parse("-p 1", NULL);
    g_autoptr(Options) machine = parse("-F '499 Hz' --stat", NULL);
    g_autoptr(Options) all = parse("--cpu --alloc --usdt ' a : b , Size = 2,type=0' -p 1", NULL);
    const struct usdt_probe *probe = &all->config.usdt;

    cr_assert(plain->config.modes & MODE_ALLOC && !plain->config.cpu_hz);
    cr_assert(!(machine->config.modes & MODE_ALLOC) && machine->config.cpu_hz == 499);
    cr_assert(all->config.modes & MODE_ALLOC && all->config.cpu_hz == 99);
    cr_assert(!strcmp(probe->provider, "a") && !strcmp(probe->name, "b"));
    cr_assert(probe->arguments.size == 2 && probe->arguments.type == 0 &&
              probe->arguments.type_length == NO_ARGUMENT);
}

Test(options, sizes_as_people_type_them)
{
    const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},          {"1,000,000", 1000000},    {"4_096", 4096},  {"12 B", 12},
                 {"64K", 64 << 10}, {" 1.5 MiB\r\n", 3 << 19}, {"2gb", 2U << 30}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t bytes = 1;

        cr_assert(parse_size("-x", cases[i].text, &bytes, NULL), "%s", cases[i].text);
        cr_assert_eq(bytes, cases[i].bytes, "%s", cases[i].text);
    }
}

Test(options, limits_and_windows_imply_exact_and_the_lower_limit_holds)
{
    g_autoptr(Options) limit =
        parse("-p 1 --stat --fail-on-alloc --max-alloc-objects 5 --warmup '2 S'", NULL);
    g_autoptr(Options) window = parse("-p 1 --window ' Marker' --warmup 1,000 -o a.MLPD.gz", NULL);
    g_autoptr(Options) usdt = parse("-p 1 --usdt a:b --fail-on-alloc", NULL);

    cr_assert(limit->config.modes & MODE_ALLOC && limit->config.modes & MODE_EXACT &&
              limit->rules.warmup_ns == 2000000000);
    cr_assert(limit->rules.objects.is_set && !limit->rules.objects.most);
    cr_assert(window->config.modes & MODE_EXACT && window->config.windows.is_marker &&
              window->log_path);
    cr_assert_eq(window->rules.warmup_windows, 1000);
    cr_assert(!(usdt->config.modes & MODE_ALLOC) && !(usdt->config.modes & MODE_EXACT));
}

Test(options, each_mistake_is_named)
{
    const char *const cases[][2] = {
        {"-p 0", "not '0'"},
        {"-p '1 2'", "one whole number"},
        {"-p 1 -p 2", "only once"},
        {"-p 1 -n a", "neither"},
        {"-p", "-p needs a value"},
        {"-p 1 -d 0", "from 1ms"},
        {"-p 1 -d 1,5s", "not '1,5s'"},
        {"-p 1 -d 1m30", "not '1m30'"},
        {"-p 1 -d inf", "not 'inf'"},
        {"-p 1 --overhead 101", "up to 100"},
        {"-p 1 --dur 5", "no option --dur"},
        {"-p 1 -x", "no option -x"},
        {"-p 1 -f xml", "text, json, csv"},
        {"-p 1 -o out", "must end in .mlpd"},
        {"mono a.exe", "put -- before it"},
        {"--stat --alloc", "say what to record"},
        {"-F 10001", "from 1 to 10000"},
        {"-p 1 --usdt made", "PROVIDER:NAME"},
        {"-p 1 --usdt a:b,size=12", "from 0 to 11"},
        {"-p 1 --usdt a:b,colour=1", "not 'a:b,colour=1'"},
        {"-p 1 --metric cpu", "add --stat"},
        {"-p 1 --max-alloc-bytes 1,5M", "not '1,5M'"},
        {"-p 1 --max-alloc-bytes -1", "a size such as"},
        {"-p 1 --max-alloc-bytes 99999999999999G", "a size such as"},
        {"-p 1 --max-alloc-objects 1,5", "a whole number"},
        {"-p 1 --warmup 1.5", "or a time such as"},
        {"-p 1 --warmup 10", "add --window"},
        {"-p 1 --window A:B", "NAME:START,STOP"},
        {"-p 1 --window A:Go,go", "NAME:START,STOP"},
        {"-p 1 --window A --window B", "only once"},
        {"-p 1 --window A --usdt a:b", "not for --usdt"},
        {"-p 1 --ignore ' '", "needs a pattern"},
        {"--stat --fail-on-alloc", "say what to record"},
        {"report a.mlpd --window A", "not for report"},
        {"ps -p 1", "not for ps"},
        {"report", "one log"},
        {"report - -", "only once"},
        {"report a.mlpd --from 2s --to 1s", "later than"},
        {"report a.mlpd --table types", "add -f csv"},
        {"report a.mlpd -f csv --table x", "one of violations, budgets, types"},
        {"report a.mlpd --every 1s", "for recording"},
        {"diff a.mlpd", "two logs"},
        {"diff a.mlpd b.mlpd -f pprof", "; not"},
        {"diff a.mlpd b.mlpd -f csv --table gc",
         "types, methods, sites, windows, cpu, requests, awaits, calls, heap and jit"},
        {"diff a.mlpd b.mlpd --fail-on-alloc", "not for diff"},
        {"-p 1 --type A", "for report, not for recording"},
        {"-p 1 --keep 3", "add --every"},
        {"-p 1 --every 1ms", "100ms"},
        {"-p 1 -f csv --table windows", "with --window"},
        {"report a.mlpd -p 1", "not for report"},
        {"-n a -n b", "only once"},
        {"--all -p 1", "neither -p nor a command"},
        {"--all --heap-shot", "say when with --trigger"},
        {"--all --trigger 'rss>1G'", "add --every"},
        {"--all --every 1 --trigger rss", "in quotes"},
        {"--all --every 1 --trigger 'pause>200'", "not 'pause>200'"},
        {"--all --every 1 --trigger 'memory>2G'", "not 'memory>2G'"},
        {"--all --every 1 --keep-bytes 0", "above 0"},
        {"--all --listen 65536", "not '65536'"},
        {"--all --listen example.org:80", "an IP address"},
        {"--all --listen 0.0.0.0:80", "or --no-token"},
        {"-p 1 --window marker --listen 80", "own strings"},
        {"--all --listen [::]:80", "or --no-token"},
        {"--all --listen 80 --token-file t --no-token", "not with --token-file"},
        {"--all --push example.org", "a server's URL"},
        {"--all --push file:///a", "a server's URL"},
        {"--all --push https://a:b@example.org", "in --token-file"},
        {"--all --push https://a@example.org", "give the password"},
        {"--all --push http://example.org --token-file t", "in the clear"},
        {"--all --label a=b", "add --listen or --push"},
        {"--all --listen 80 --label a-b=c", "KEY=VALUE"},
        {"--all --listen 80 --label pid=1", "another key"},
        {"report a.mlpd --from 25:00", "a time of day"},
        {"report a.mlpd --to 2027-02-30T01:00", "a time of day"},
        {"report a.mlpd --from 2027-01-02T01:00 --to 2027-01-01T02:00", "later than --from"},
        {"report a.mlpd -o a.mlpd", "must end in .txt"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        cr_assert_null(parse(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(error->code == ERROR_USAGE && strstr(error->message, cases[i][1]), "%s: %s",
                  cases[i][0], error->message);
    }
}

Test(options, what_is_served_is_in_segments_that_are_deleted)
{
    g_autoptr(Options) served = parse("--all -n a -n b --listen ' [::1]:80'", NULL);
    g_autoptr(Options) own =
        parse("-p 1 --listen :80 --every 1m --stat --trigger 'PAUSE > 1 s'", NULL);

    cr_assert(served->every_ns == 10000000000 && served->retention.keep == 60);
    cr_assert(served->names->len == 2 && address_is_loopback(&served->serving.address));
    cr_assert(!own->retention.keep && address_is_loopback(&own->serving.address));
    cr_assert_eq(own->config.modes, MODE_CPU | MODE_ALLOC);
}

static uint64_t wall_ns_at(const char *text)
{
    struct time_of_day time;

    cr_assert(time_of_day_parse("", text, &time, NULL) && time.has_date, "%s", text);
    return time.ns;
}

Test(options, a_time_of_day_is_the_last_such_in_the_logs)
{
    /* The first log, the last, --from, --to, and what those two mean. */
    const char *const cases[][6] = {
        {"01T20:00", "03T09:00", "3:12", "03:15:30.5 utc", "03T03:12", "03T03:15:30.5"},
        {"01T20:00", "03T02:00", "03:12z", "03:13", "02T03:12", "02T03:13"},
        {"01T20:00", "02T09:00", "23:50", "00:10", "01T23:50", "02T00:10"},
        {"02T03:10", "02T03:10", "03:12", "03:13", "02T03:12", "02T03:13"},
        {"02T03:10", "02T03:20", "03:00", "03:30", "02T03:00", "02T03:30"},
        {"01T20:00", "02T09:00", "01:00+02:00", "2027-01-02 01:30+0200", "01T23:00", "01T23:30"},
    };

    cr_assert_eq(wall_ns_at("2027-01-01T00:00:00.250Z"), 1798761600250000000);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct time_range range = {0};
        uint64_t ns[6] = {0};

        for (const int *at = (int[]){0, 1, 4, 5, -1}; *at >= 0; at++) {
            g_autofree char *text = g_strconcat("2027-01-", cases[i][*at], NULL);

            ns[*at] = wall_ns_at(text);
        }
        cr_assert(time_of_day_parse("", cases[i][2], &range.from, NULL));
        cr_assert(time_of_day_parse("", cases[i][3], &range.to, NULL));
        time_range_set_dates(&range, ns[0], ns[1]);
        cr_assert(range.from.ns == ns[4] && range.to.ns == ns[5], "case %zu", i);
    }
}

Test(options, any_line_gives_options_or_an_error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    const char *const words[] = {
        "-p",       "-n",       "-d",         "-o",         "-f",
        "--",       "report",   "--top=",     "-hp1",       "''",
        "1",        "1.5.m",    "a.json",     "--overhead", "99999999999999999999",
        "-",        "--usdt",   "a:b,size=1", ":,=",        "-F",
        "--stat",   "ps",       "--window",   "--warmup",   "--max-alloc-bytes",
        "--ignore", "--all",    "--listen",   "--trigger",  "'rss>1'",
        "--push",   "http://a", "--from",     "1:02"};
    int accepted = 0;

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) line = g_string_new(NULL);
        g_autoptr(GError) error = NULL;

        for (int left = g_rand_int_range(random, 0, 6); left; left--)
            g_string_append_printf(line, " %s", words[g_rand_int(random) % G_N_ELEMENTS(words)]);

        g_autoptr(Options) options = parse(line->str, &error);

        cr_assert(!options != !error, "%s", line->str);
        accepted += options != NULL;
    }
    cr_assert_gt(accepted, 100);
}

Test(options, every_name_of_the_logging_profiler)
{
    const char *const spellings[] = {
        "output=x.out,jit,allocations,enter-leave,statistical,unreachable,heap-shot,gc-commands=c,"
        "gc-dumps=-1,per-thread-buffer-size=20000,statistical-thread-buffer-size=5,write-buffer-"
        "size=64",
        ("'out=x.out, JIT, Alloc,calls,stat=8,free,heap,gc-c=c,gc-d = -1,tbs=5,sbs=20000,"
         "wbs=64,\r\n'"),
        "o=x.out,j,a,c,s,f,h,gcc=c,gcd=-1,tbs=20000,wbs=64",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *line = g_strconcat("--profile=logging:", spellings[i], " -- mono", NULL);
        g_autoptr(Options) options = parse(line, NULL);
        const struct record_config *config = &options->config;

        cr_assert(config->modes & MODE_JIT && config->modes & MODE_EXACT && config->cpu_hz &&
                  config->modes & MODE_LIFETIME && config->modes & MODE_SNAPSHOT);
        cr_assert(config->snapshot_times.counter == -1 &&
                  !strcmp(config->snapshot_times.control_path, "c"));
        cr_assert(config->ring_bytes == 16 << 20 && options->write_buffer_bytes == 64);
        cr_assert(!strcmp(config->calls[0], "*") && !options->remark);
        cr_assert_str_eq(options->report_paths->pdata[0], "x.out");
        cr_assert_eq(options->report_formats->pdata[0], &mprof_format);
    }
}

Test(options, the_logging_profilers_defaults)
{
    g_autoptr(Options) options = parse("--profile=logging:h,tbs=10000 -p 1", NULL);

    cr_assert(!(options->config.modes & MODE_SNAPSHOT) &&
              !(options->config.modes & MODE_LIFETIME) && strstr(options->remark, "gcd=N"));
    cr_assert(options->config.ring_bytes == DEFAULT_RING_BYTES &&
              options->write_buffer_bytes == 1024);
    cr_assert_str_eq(options->report_paths->pdata[0], "profiler-log.prof");
}

Test(options, a_slip_is_named_with_what_was_meant)
{
    const char *const cases[][2] = {
        {"--profile=logging:a,hepa -p 1", "'hepa'. The nearest is 'heap'"},
        {"--profile=logging:statistics -p 1", "'statistical'"},
        {"--profile=logging:o -p 1", "o=FILE"},
        {"--profile=logging:a=1 -p 1", "takes no value"},
        {"--profile=logging:tbs=many -p 1", "per-thread-buffer-size takes"},
        {"--profile=logging:gcd=all -p 1", "gc-dumps takes"},
        {"--profile=log:alloc -p 1", "takes logging:"},
        {"--profile=logging:c -p 1", "needs a launch"},
        {"--calls=, -- mono", "needs a pattern"},
        {"--ring-size 1K -p 1", "from 1M to 1G"},
        {"--exaxt -p 1", "Did you mean --exact?"},
        {"report x --Thread=1", "Did you mean --thread?"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        cr_assert_null(parse(cases[i][0], &error));
        cr_assert(strstr(error->message, cases[i][1]), "%s", error->message);
    }
}

Test(options, commas_separate_patterns_but_not_parameters)
{
    g_autoptr(Options) options =
        parse("--calls 'A.*, Map<K,V>.Get' --calls 'F(a,b)' -- mono", NULL);

    assert_text(g_strjoinv("|", options->config.calls), "A.*|Map<K,V>.Get|F(a,b)");
}
