/* `report` and `diff`. */
#include "baseline.h"
#include "commands.h"
#include "diff.h"
#include "memory_guard.h"
#include "messages.h"
#include "outputs.h"
#include "privileges.h"
#include "read_logs.h"
#include "symbol_path.h"

/* NULL, having said why, if they cannot be read or lack what is asked for. */
static struct results *results_in(const struct options *options, const struct rules *rules,
                                  char *const *paths, size_t count, const char *name)
{
    g_autoptr(GError) error = NULL;
    struct time_range *range = time_range_new(rules, options->from, options->to);
    g_autoptr(Results) results = results_new(options, &range->rules);

    range->recording = &results->profile->recording;
    range->next = results_sink(results);
    arena_own(range->recording->arena, range, g_free);

    g_autoptr(SymbolPath) symbols = symbol_path_new(options->symbol_paths, time_range_sink(range));

    memory_guard_start();
    if (!read_logs(paths, count,
                   &(struct core_options){options->sysroot, options->config.shows_strings}, range,
                   symbol_path_sink(symbols), &error)) {
        say_error(NULL, error);
        return NULL;
    }
    return outputs_can_show(options, results, name) ? g_steal_pointer(&results) : NULL;
}

static enum exit_code write_outputs(const struct options *options, struct results *results,
                                    struct results *old)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Outputs) outputs =
        outputs_open(options, options->report_paths, (struct reader_wait){0}, &error);

    if (outputs)
        return outputs_write(outputs, results, old);
    say_error(NULL, error);
    return EXIT_FAILED;
}

enum exit_code report_command(const struct options *options)
{
    privileges_keep_for_files();

    g_autoptr(Baseline) baseline = baseline_read(options);
    g_autoptr(Results) results =
        baseline ? results_in(options, baseline_rules(baseline), options->operands,
                              g_strv_length(options->operands), "the log")
                 : NULL;

    return results ? write_outputs(options, results, NULL) : EXIT_FAILED;
}

enum exit_code diff_command(const struct options *options)
{
    privileges_keep_for_files();

    char *const *paths = options->operands;
    g_autoptr(Results) old = results_in(options, &options->rules, &paths[0], 1, paths[0]);
    g_autoptr(Results) new =
        old ? results_in(options, &options->rules, &paths[1], 1, paths[1]) : NULL;

    if (!new)
        return EXIT_FAILED;
    if (diff_is_possible(results_report(old, options->format),
                         results_report(new, options->format)))
        return write_outputs(options, new, old);
    say("%s and %s have nothing in common that diff compares, such as allocations, CPU samples or "
        "snapshots.\nRecord both in the same mode.",
        paths[0], paths[1]);
    return EXIT_FAILED;
}
