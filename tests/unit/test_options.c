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
        {"report a.mlpd -o a.mlpd", "must end in .txt"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        cr_assert_null(parse(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(error->code == ERROR_USAGE && strstr(error->message, cases[i][1]), "%s: %s",
                  cases[i][0], error->message);
    }
}

Test(options, any_line_gives_options_or_an_error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    const char *const words[] = {
        "-p",      "-n",     "-d",         "-o",         "-f",
        "--",      "report", "--top=",     "-hp1",       "''",
        "1",       "1.5.m",  "a.json",     "--overhead", "99999999999999999999",
        "-",       "--usdt", "a:b,size=1", ":,=",        "-F",
        "--stat",  "ps",     "--window",   "--warmup",   "--max-alloc-bytes",
        "--ignore"};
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
