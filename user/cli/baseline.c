#include "baseline.h"

#include "messages.h"
#include "read_logs.h"
#include "results.h"
#include "symbol_path.h"

struct baseline {
    struct rules rules;
    struct rules own_rules; /* with a limit that nothing breaks, to learn of any doubt */
    struct results *results;
};

static bool read_log(struct baseline *baseline, const struct options *options, GError **error)
{
    g_autoptr(SymbolPath) symbols =
        symbol_path_new(options->symbol_paths, results_sink(baseline->results));

    return read_logs(&options->rules.baseline_path, 1, &(struct core_options){0}, NULL,
                     symbol_path_sink(symbols), error);
}

struct baseline *baseline_read(const struct options *options)
{
    g_autoptr(Baseline) baseline = g_new0(struct baseline, 1);
    g_autoptr(GError) error = NULL;
    struct rules *own = &baseline->own_rules;

    baseline->rules = *own = options->rules;
    if (!own->baseline_path)
        return g_steal_pointer(&baseline);
    own->baseline_path = NULL;
    own->objects = own->window_bytes = (struct limit){0};
    own->bytes = (struct limit){true, UINT64_MAX};
    baseline->results = results_empty(own);
    if (!read_log(baseline, options, &error)) {
        say_error(NULL, error);
        return NULL;
    }
    baseline->rules.baseline = results_report(baseline->results, &text_format);
    if (baseline->rules.baseline->verdict.status == LIMITS_PASSED)
        return g_steal_pointer(&baseline);
    say("%s cannot be a baseline, since in that log %s", options->rules.baseline_path,
        baseline->rules.baseline->verdict.text);
    return NULL;
}

void baseline_free(struct baseline *baseline)
{
    if (baseline)
        results_free(baseline->results);
    g_free(baseline);
}

const struct rules *baseline_rules(const struct baseline *baseline)
{
    return &baseline->rules;
}
