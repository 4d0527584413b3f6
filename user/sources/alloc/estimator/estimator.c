#include "estimator.h"

#include "counters.h"
#include "fit.h"
#include "hot_sites.h"
#include "strata.h"
#include "word_keys.h"

#include <math.h>

/* A thread that was seen in this many intervals of an epoch is fitted to its own count. The others,
 * such as a pool's, are seen too seldom for that, and share what is left of the total. */
#define INTERVALS_FOR_OWN_COUNT 3
#define EPOCHS_OF_A_RESIDUAL 8
#define MAX_AMOUNT 9e18

struct thread {
    GPtrArray *cells;
    struct cell *open[GROUPS_PER_TARGET];
    unsigned intervals;
    uint64_t context;
};

struct estimator {
    struct estimator_options options;
    GHashTable *threads; /* tid -> struct thread, of this epoch */
    GPtrArray *cells;    /* it owns them */
    GPtrArray *tail;     /* the cells of the last epoch's last interval */
    GHashTable *left; /* type -> its bytes in last buffers, since it had a sample in this epoch */
    struct counters counters;
    struct hot_sites hot;
    struct fit fit;
    struct strata *strata;
    unsigned residual_epochs;
    struct epoch_end end, last_end;
};

static void thread_free(void *thread)
{
    g_ptr_array_unref(((struct thread *)thread)->cells);
    g_free(thread);
}

struct estimator *estimator_new(const struct estimator_options *options)
{
    struct estimator *estimator = g_new0(struct estimator, 1);

    estimator->options = *options;
    estimator->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    estimator->cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_free);
    estimator->tail = g_ptr_array_new_with_free_func((GDestroyNotify)cell_free);
    estimator->left = g_hash_table_new(NULL, NULL);
    counters_init(&estimator->counters);
    hot_sites_init(&estimator->hot);
    estimator->fit = (struct fit){options->seed, options->buffer_bytes};
    estimator->strata = strata_new(options->buffer_bytes);
    return estimator;
}

void estimator_free(struct estimator *estimator)
{
    if (!estimator)
        return;
    strata_free(estimator->strata);
    hot_sites_clear(&estimator->hot);
    counters_clear(&estimator->counters);
    g_hash_table_unref(estimator->left);
    g_ptr_array_unref(estimator->tail);
    g_ptr_array_unref(estimator->cells);
    g_hash_table_unref(estimator->threads);
    g_free(estimator);
}

static struct cell *cell_of(struct estimator *estimator, const struct hit *hit)
{
    struct thread *thread = find_or_add_word(estimator->threads, hit->tid, sizeof(*thread));
    struct cell **open = &thread->open[hit->group];

    thread->context = hit->context ? hit->context : thread->context;
    if (*open && (*open)->first.interval == hit->interval && (*open)->first.weight == hit->weight)
        return *open;
    *open = cell_new(hit);
    thread->cells = thread->cells ? thread->cells : g_ptr_array_new();
    thread->intervals += hit->group == GROUP_SMALL;
    g_ptr_array_add(thread->cells, *open);
    g_ptr_array_add(estimator->cells, *open);
    return *open;
}

unsigned estimator_add_sample(struct estimator *estimator, const struct hit *hit,
                              const struct sample *sample)
{
    cell_add_sample(cell_of(estimator, hit), hit, sample, estimator->options.buffer_bytes);
    g_hash_table_remove(estimator->left, GUINT_TO_POINTER(sample->type));
    return hit->is_refill ? hot_sites_count(&estimator->hot, sample) : 0;
}

void estimator_add_buffer(struct estimator *estimator, const struct hit *hit,
                          const struct walked *objects, size_t count)
{
    cell_add_buffer(cell_of(estimator, hit), hit, objects, count);
}

bool estimator_add_last_buffer(struct estimator *estimator, const struct hit *hit,
                               const struct walked *objects, size_t count)
{
    size_t most = 0;

    estimator_add_buffer(estimator, hit, objects, count);
    for (size_t i = 0; i < count; i++) {
        void *type = GUINT_TO_POINTER(objects[i].type);
        size_t left = GPOINTER_TO_SIZE(g_hash_table_lookup(estimator->left, type));

        g_hash_table_insert(estimator->left, type, GSIZE_TO_POINTER(left + objects[i].bytes));
        most = MAX(most, left + objects[i].bytes);
    }
    return most > estimator->options.buffer_bytes;
}

bool estimator_add_burst(struct estimator *estimator, const struct hit *hit,
                         const struct sample *start, const struct sample *burst, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tally_key key = {hit->tid, size_class_of(burst[i].type, burst[i].size_bytes),
                                burst[i].stack, burst[i].labels};

        if (burst[i].type)
            strata_add_sighting(estimator->strata, key, burst[i].size_bytes, hit->time_ns + i);
        g_hash_table_remove(estimator->left, GUINT_TO_POINTER(burst[i].type));
    }

    /* A loop's sites get the labels of whichever is sampled, so it must be within one request. */
    size_t alike = 0;

    while (alike < count && burst[alike].labels == burst->labels)
        alike++;
    return hot_sites_add_burst(&estimator->hot, start, burst, alike);
}

void estimator_add_overflow(struct estimator *estimator, const struct hit *hit,
                            const struct sample *sample)
{
    struct hit all = {hit->tid, hit->time_ns, .group = hit->group, .weight = 1, .thinning = 1};
    uint64_t least_bytes = hit->group == GROUP_SMALL ? estimator->options.buffer_bytes : 0;

    cell_add_overflow(cell_of(estimator, &all), sample,
                      hit->weight * (double)MAX(sample->size_bytes, least_bytes));
}

void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total)
{
    counters_note(&estimator->counters, threads, total);
}

/* The contexts that more than one of this epoch's threads has used. */
static GHashTable *shared_contexts(const GList *threads)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GHashTable *shared = g_hash_table_new(NULL, NULL);

    for (; threads; threads = threads->next) {
        void *context = GSIZE_TO_POINTER(((const struct thread *)threads->data)->context);

        if (!g_hash_table_add(seen, context))
            g_hash_table_add(shared, context);
    }
    return shared;
}

static void fit_threads(struct estimator *estimator)
{
    g_autoptr(GList) threads = g_hash_table_get_values(estimator->threads);
    g_autoptr(GHashTable) shared = shared_contexts(threads);
    g_autoptr(GPtrArray) pool = g_ptr_array_new();
    const double *total = counters_total(&estimator->counters);
    double pool_bytes = total ? *total : 0;

    for (const GList *item = threads; item; item = item->next) {
        const struct thread *thread = item->data;
        const double *own = counters_of(&estimator->counters, thread->context);

        if (own && thread->intervals >= INTERVALS_FOR_OWN_COUNT &&
            !g_hash_table_contains(shared, GSIZE_TO_POINTER(thread->context))) {
            fit_cells(&estimator->fit, thread->cells, own);
            pool_bytes -= *own;
        } else {
            g_ptr_array_extend(pool, thread->cells, NULL, NULL);
        }
    }
    fit_cells(&estimator->fit, pool, total ? &pool_bytes : NULL);
}

/* In a loop, a sample and the buffer that it has retired are together like the whole loop. */
static void add_site(struct estimator *estimator, struct tally site, const struct uncertain *weight)
{
    uint32_t type = size_class_type(site.key.size_class);
    const GArray *loop = hot_sites_loop(&estimator->hot, type, site.key.stack);

    if (loop && !loop_site_of(loop, type, site.key.stack)->is_varying) {
        site.claimed_bytes = (struct uncertain){-site.retiring_bytes};
        site.claimed_count = -site.retiring_bytes * site.count / MAX(site.bytes.value, 1);
    }
    if (estimator->end.lacks_bursts && hot_sites_has(&estimator->hot, type, site.key.stack))
        site.guessed_bytes = site.claimed_bytes.value;
    strata_add(estimator->strata, &site, weight);
    for (guint i = 0; loop && i < loop->len; i++) {
        const struct loop_site *other = &g_array_index(loop, struct loop_site, i);
        const struct sample *object = &other->sample;
        double bytes = (site.retired_bytes + site.retiring_bytes) * other->share;
        struct tally claim = {
            {site.key.tid, size_class_of(object->type, object->size_bytes), object->stack,
             site.key.labels},
            .time_ns = site.time_ns,
            .claimed_bytes = {bytes},
            .claimed_count = bytes / (double)object->size_bytes,
        };

        if (!other->is_varying)
            strata_add(estimator->strata, &claim, weight);
    }
}

static void add_cells(struct estimator *estimator, const GPtrArray *cells, bool are_new)
{
    for (guint i = 0; i < cells->len; i++) {
        FOR_EACH_TALLY (tally, ((const struct cell *)cells->pdata[i])->tallies) {
            if (tally->key.stack != WALKED)
                hot_sites_note_size(&estimator->hot, tally->key.size_class, tally->key.stack);
        }
    }
    for (guint i = 0; i < cells->len; i++) {
        const struct cell *cell = cells->pdata[i];

        FOR_EACH_TALLY (tally, cell->tallies) {
            tally->samples *= are_new;
            if (tally->key.stack == WALKED)
                strata_add(estimator->strata, tally, &cell->weight);
            else
                add_site(estimator, *tally, &cell->weight);
        }
    }
}

/* Work that ends between two intervals, just after an epoch did, leaves the new epoch no samples.
 */
static void add_tail(struct estimator *estimator, double unexplained_bytes)
{
    if (2 * unexplained_bytes <= estimator->counters.epoch_bytes || !estimator->tail->len)
        return;
    fit_gap(&estimator->fit, estimator->tail, unexplained_bytes);
    add_cells(estimator, estimator->tail, false);
}

static void keep_tail(struct estimator *estimator)
{
    GPtrArray *cells = estimator->cells;
    uint32_t last = 0;

    g_ptr_array_set_size(estimator->tail, 0);
    for (guint i = cells->len; estimator->end.longest_gap_ns && i-- > 0;) {
        const struct hit *hit = &((const struct cell *)cells->pdata[i])->first;

        if (hit->group == GROUP_SMALL && hit->interval && hit->interval >= last) {
            last = hit->interval;
            g_ptr_array_add(estimator->tail, g_ptr_array_steal_index_fast(cells, i));
        }
    }
    g_ptr_array_set_size(cells, 0);
}

static uint64_t rounded(double amount)
{
    return (uint64_t)llround(CLAMP(amount, 0, MAX_AMOUNT));
}

static void emit(void *pointer, const struct tally *site, bool is_stack_guessed)
{
    const struct estimator *estimator = pointer;
    const struct estimator_options *options = &estimator->options;
    struct tally_key key = site->key;
    struct event event = {EVENT_ALLOC,
                          options->pid,
                          key.tid ? key.tid : site->last_tid,
                          MAX(site->time_ns, estimator->last_end.time_ns),
                          .alloc = {size_class_type(key.size_class),
                                    key.stack == WALKED ? options->unknown_stack : key.stack,
                                    rounded(site->bytes.value), rounded(site->count),
                                    site->samples},
                          .labels = key.labels};

    if (!event.alloc.bytes)
        return;
    event.alloc.count += !event.alloc.count && event.alloc.type != options->unknown_type;
    if (site->claimed_bytes.value > 0 || uncertain_variance(&site->bytes) > 0 ||
        event.alloc.count != site->samples)
        event.error = uncertain_pack(&site->bytes);
    event.error.is_stack_guessed = is_stack_guessed;
    options->take(options->context, &event, key.size_class);
}

/* Each thread has a buffer that is counted, and not yet walked. */
static void settle_residual(struct estimator *estimator)
{
    const struct estimator_options *options = &estimator->options;
    double in_buffers =
        (double)options->buffer_bytes * g_hash_table_size(estimator->counters.threads);
    struct tally rest = {
        {options->pid, size_class_of(options->unknown_type, 0), WALKED},
        {estimator->fit.residual_bytes - (estimator->end.is_last ? 0 : in_buffers)},
        .time_ns = estimator->end.time_ns};

    estimator->residual_epochs = rest.bytes.value > 0 ? estimator->residual_epochs + 1 : 0;
    if (estimator->residual_epochs <= (estimator->end.is_last ? 0 : EPOCHS_OF_A_RESIDUAL))
        return;
    emit(estimator, &rest, false);
    estimator->fit.residual_bytes -= rest.bytes.value;
    estimator->residual_epochs = 0;
}

void estimator_settle(struct estimator *estimator, const struct epoch_end *end)
{
    double residual_bytes = estimator->fit.residual_bytes;

    estimator->end = *end;
    estimator->fit.is_last = end->is_last;
    estimator->fit.longest_gap_ns =
        (double)MAX(end->longest_gap_ns, estimator->last_end.longest_gap_ns);
    fit_threads(estimator);
    add_cells(estimator, estimator->cells, true);
    add_tail(estimator, estimator->fit.residual_bytes - MAX(residual_bytes, 0));
    strata_split(estimator->strata, end->is_last, emit, estimator);
    settle_residual(estimator);

    g_hash_table_remove_all(estimator->threads);
    keep_tail(estimator);
    counters_close_epoch(&estimator->counters);
    hot_sites_close_epoch(&estimator->hot);
    estimator->last_end = *end;
}
