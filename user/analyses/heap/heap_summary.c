#include "heap_summary.h"

#include "dominators.h"
#include "rows.h"
#include "word_keys.h"

#define MAX_HOLDINGS 200000
#define MAX_HOLDING_DEPTH 64
#define KEPT_PARTS 100000 /* of the heap: a smaller holding is dropped */
#define FINDINGS_OF_A_CAUSE 3

static struct type_sums *type_at(const struct heap_summary *summary, uint32_t place)
{
    return &g_array_index(summary->types, struct type_sums, place);
}

/* `places` gets each type's among the sums. Returns that of each class, for the caller to free. */
static uint32_t *add_types(struct heap_summary *summary, const GArray *classes, GHashTable *places)
{
    uint32_t *of_classes = g_new(uint32_t, classes->len + 1);

    for (guint i = 0; i < classes->len; i++) {
        const struct size_class *class = row_at(classes, i);
        void *key = GUINT_TO_POINTER(class->type);

        if (!g_hash_table_contains(places, key)) {
            g_hash_table_insert(places, key, GUINT_TO_POINTER(summary->types->len));
            g_array_append_vals(
                summary->types,
                &(struct type_sums){class->type, .paths = {NO_STEP, NO_STEP, NO_STEP}}, 1);
        }
        of_classes[i] = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        amount_add(&type_at(summary, of_classes[i])->amount,
                   (struct amount){.bytes = saturating_product(class->bytes, class->count),
                                   .count = class->count});
    }
    return of_classes;
}

static void rank_paths(struct heap_summary *summary, GHashTable *places)
{
    for (uint32_t step = 0; step < summary->steps->len; step++) {
        const struct path_step *own = summary_step(summary, step);

        if (!own->objects)
            continue;

        void *place = g_hash_table_lookup(places, GUINT_TO_POINTER(own->type));
        uint32_t *paths = type_at(summary, GPOINTER_TO_UINT(place))->paths, loser = step;

        for (size_t i = 0; i < PATHS_OF_A_TYPE && loser != NO_STEP; i++) {
            uint32_t other = paths[i];

            if (other == NO_STEP ||
                summary_step(summary, loser)->objects > summary_step(summary, other)->objects) {
                paths[i] = loser;
                loser = other;
            }
        }
    }
}

/* Objects in a loop join the holding of its first round. Past a limit, they join a nameless one. */
static uint32_t add_holding(struct heap_summary *summary, GHashTable *known, uint32_t parent,
                            uint32_t step)
{
    void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | step);
    uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(known, key)), depth = 0;

    if (found)
        return found;
    if (parent && summary_holding(summary, parent)->step == NO_STEP)
        return parent;
    for (found = parent; found && summary_holding(summary, found)->step != step; depth++)
        found = summary_holding(summary, found)->parent;
    if (!found && step != NO_STEP &&
        (depth >= MAX_HOLDING_DEPTH || summary->holdings->len >= MAX_HOLDINGS))
        return add_holding(summary, known, parent, NO_STEP);
    if (!found) {
        uint32_t before = step == NO_STEP ? NO_STEP : summary_step(summary, step)->before;
        bool is_direct = parent ? before == summary_holding(summary, parent)->step
                                : before != NO_STEP && !summary_step(summary, before)->length;

        found = summary->holdings->len;
        g_array_append_vals(summary->holdings,
                            &(struct holding){parent, step, .is_shared = !is_direct}, 1);
    }
    g_hash_table_insert(known, key, GUINT_TO_POINTER(found));
    return found;
}

static void add_holdings(struct heap_summary *summary, const struct dominator_tree *tree,
                         const GArray *classes)
{
    g_autoptr(GHashTable) known = g_hash_table_new(hash_word, NULL);
    g_autofree uint32_t *of_nodes = g_new0(uint32_t, tree->count);

    for (uint32_t node = 1; node < tree->count; node++) {
        of_nodes[node] =
            add_holding(summary, known, of_nodes[tree->parents[node]], tree->steps[node]);

        struct holding *holding = summary_holding(summary, of_nodes[node]);

        holding->objects++;
        saturating_add(&holding->own_bytes,
                       g_array_index(classes, struct size_class, tree->classes[node]).bytes);
    }
    for (uint32_t i = summary->holdings->len - 1; i > 0; i--) {
        struct holding *holding = summary_holding(summary, i);

        saturating_add(&holding->bytes, holding->own_bytes);
        saturating_add(&summary_holding(summary, holding->parent)->bytes, holding->bytes);
    }
}

static bool counts_what_it_retains(enum heap_cause cause)
{
    return cause != CAUSE_DUPLICATE && cause != CAUSE_SPARSE && cause != CAUSE_PINNED;
}

static void add_finding(struct finding *sum, const struct finding *more)
{
    sum->objects += more->objects;
    sum->count += more->count;
    saturating_add(&sum->bytes, more->bytes);
}

/* One for each cause and step. The caller owns the result. */
static GArray *sum_notes(struct heap_summary *summary, const struct dominator_tree *tree,
                         const GArray *notes, const uint64_t *bytes)
{
    g_autoptr(GHashTable) places = g_hash_table_new(hash_word, NULL);
    g_autofree uint64_t *of_steps = g_new0(uint64_t, summary->steps->len + 1);
    GArray *findings = ROWS_OF(finding);

    FOR_EACH_ROW (const struct holding, holding, summary->holdings)
        if (holding->step != NO_STEP)
            saturating_add(&of_steps[holding->step], holding->bytes);
    FOR_EACH_ROW (const struct graph_note, note, notes) {
        struct finding own = {note->cause, tree->steps[note->object]};
        void *key = GSIZE_TO_POINTER((uint64_t)own.step << 8 | own.cause);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        bool retains = counts_what_it_retains(own.cause);

        if (!place) {
            place = g_array_append_val(findings, own)->len;
            g_hash_table_insert(places, key, GUINT_TO_POINTER(place));
        }

        struct finding *sum = row_at(findings, place - 1);

        add_finding(sum, &(struct finding){.objects = 1,
                                           .count = note->count,
                                           .bytes = retains ? bytes[note->object] : note->bytes});
        /* In a loop, one of them retains the next. */
        if (retains && of_steps[own.step])
            sum->bytes = MIN(sum->bytes, of_steps[own.step]);
    }
    return findings;
}

static void keep_findings(struct heap_summary *summary, GArray *all)
{
    struct finding others[CAUSE_COUNT] = {0};
    unsigned kept[CAUSE_COUNT] = {0};

    rows_sort(all, KEY(finding, bytes, LARGEST_FIRST), KEY(finding, count, LARGEST_FIRST));
    FOR_EACH_ROW (const struct finding, finding, all) {
        if (kept[finding->cause]++ < FINDINGS_OF_A_CAUSE)
            g_array_append_vals(summary->findings, finding, 1);
        else
            add_finding(&others[finding->cause], finding);
    }
    for (enum heap_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        others[cause].cause = cause;
        others[cause].step = NO_STEP;
        if (others[cause].objects)
            g_array_append_val(summary->findings, others[cause]);
    }
}

static void add_texts(struct heap_summary *summary, const GArray *texts, const uint32_t *steps)
{
    FOR_EACH_ROW (const struct event_note, note, texts)
        if (note->address != NO_OBJECT)
            g_array_append_vals(
                summary->findings,
                &(struct finding){note->cause, steps[note->address], note->count, note->count,
                                  note->bytes, g_string_chunk_insert(summary->names, note->text)},
                1);
}

static void add_retention(struct heap_summary *summary, struct heap_graph *graph, uint32_t *steps,
                          const uint32_t *type_places)
{
    struct dominator_tree tree = dominator_tree_of(graph, steps);

    add_holdings(summary, &tree, graph->classes);

    g_autofree uint64_t *bytes = dominator_tree_bytes(&tree, graph->classes);
    g_autofree uint64_t *retained = g_new0(uint64_t, summary->types->len + 1);
    g_autoptr(GArray) findings = sum_notes(summary, &tree, graph->notes, bytes);

    keep_findings(summary, findings);
    g_clear_pointer(&tree.steps, g_free);
    dominator_tree_add_retained(&tree, bytes, type_places, retained, summary->types->len);
    for (guint i = 0; i < summary->types->len; i++)
        type_at(summary, i)->retained_bytes = retained[i];
    FOR_EACH_ROW (const struct graph_note, note, graph->notes)
        type_at(summary, type_places[tree.classes[note->object]])->pinned +=
            note->cause == CAUSE_PINNED;
    dominator_tree_clear(&tree);
}

static void drop_small_holdings(struct heap_summary *summary)
{
    g_autofree uint32_t *places = g_new0(uint32_t, summary->holdings->len);
    uint64_t least = summary_holding(summary, 0)->bytes / KEPT_PARTS;
    uint32_t kept = 1;

    for (uint32_t i = 1; i < summary->holdings->len; i++) {
        struct holding holding = *summary_holding(summary, i);

        if (holding.bytes < least || holding.step == NO_STEP)
            continue;
        holding.parent = places[holding.parent];
        *summary_holding(summary, places[i] = kept++) = holding;
    }

    g_autoptr(GArray) all = summary->holdings;

    summary->holdings = g_array_append_vals(ROWS_OF(holding), all->data, kept);
}

/* Moves a step from `all` to the summary, after those before it. `places` counts from 1. */
static void keep_step(struct heap_summary *summary, const GArray *all, uint32_t *places,
                      uint32_t *step)
{
    if (*step == NO_STEP)
        return;
    if (!places[*step]) {
        struct path_step own = g_array_index(all, struct path_step, *step);

        keep_step(summary, all, places, &own.before);
        own.name = g_string_chunk_insert_const(summary->names, own.name);
        places[*step] = g_array_append_val(summary->steps, own)->len;
    }
    *step = places[*step] - 1;
}

static void drop_unused_steps(struct heap_summary *summary)
{
    g_autoptr(GArray) all = summary->steps;
    g_autofree uint32_t *places = g_new0(uint32_t, all->len + 1);

    summary->steps = ROWS_OF(path_step);
    FOR_EACH_ROW (struct type_sums, sums, summary->types)
        for (size_t i = 0; i < PATHS_OF_A_TYPE; i++)
            keep_step(summary, all, places, &sums->paths[i]);
    FOR_EACH_ROW (struct holding, holding, summary->holdings)
        keep_step(summary, all, places, &holding->step);
    FOR_EACH_ROW (struct finding, finding, summary->findings)
        keep_step(summary, all, places, &finding->step);
}

struct heap_summary *heap_summary_of(struct heap_graph *graph, bool keeps_graph)
{
    struct heap_summary *summary = g_new(struct heap_summary, 1);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

    *summary = (struct heap_summary){ROWS_OF(path_step), ROWS_OF(type_sums), ROWS_OF(holding),
                                     ROWS_OF(finding), g_string_chunk_new(1024)};
    g_array_append_vals(summary->holdings, &(struct holding){.step = NO_STEP}, 1);
    heap_graph_resolve(graph);

    g_autofree uint32_t *type_places = add_types(summary, graph->classes, places);
    uint32_t *steps = root_paths_find(graph, summary->steps);

    summary->references = graph->targets->len;
    summary->roots = graph->roots->len;
    summary->graph = keeps_graph && !graph->is_too_big ? heap_graph_copy(graph) : NULL;
    rank_paths(summary, places);
    add_texts(summary, graph->texts, steps);
    add_retention(summary, graph, steps, type_places);
    drop_small_holdings(summary);
    drop_unused_steps(summary);
    heap_graph_free(graph);
    return summary;
}

void heap_summary_free(struct heap_summary *summary)
{
    if (!summary)
        return;
    g_array_unref(summary->steps);
    g_array_unref(summary->types);
    g_array_unref(summary->holdings);
    g_array_unref(summary->findings);
    g_string_chunk_free(summary->names);
    heap_graph_free(summary->graph);
    g_free(summary);
}
