#include "estimator.h"

#include "account.h"
#include "counter_check.h"
#include "unattributed.h"

#include <math.h>

/* A thread that was seen in this many intervals of an epoch is fitted to its own count. The others,
 * such as a pool's, are seen too seldom for that, and share what is left of the total. */
#define INTERVALS_FOR_OWN_COUNT 8
/* Bytes that no sample accounts for are taken to be like an epoch that has this many samples, or
 * that has at least an eighth as many bytes. */
#define SAMPLES_OF_A_BUSY_EPOCH 100
#define MAX_TAIL_IN_EPOCHS 8
/* By chance alone, a size class fills this many buffers unsampled once in millions of times. */
#define BUFFERS_IN_LOCK_STEP 16
#define SHARE_WORTH_A_SEARCH 0.01
#define MAX_AMOUNT 9e18

/* The sampled part of what an epoch has emitted. */
struct epoch {
    GArray *estimates;
    uint64_t samples;
    struct tally bytes;
    double found_missed_bytes;
};

struct estimator {
    struct estimator_options options;
    GHashTable *accounts; /* tid -> struct account */
    GHashTable *left;     /* size class -> its bytes in last buffers since its site was seen */
    double trap_factor;
    struct counter_check *counters;
    struct unattributed *unattributed;
    struct epoch epoch, model; /* this one, and the last that could stand for more */
    bool is_model_recent;      /* it is the epoch just before this one */
    uint64_t time_ns;          /* of this epoch's end */
};

static GArray *estimates_new(void)
{
    return g_array_new(false, false, sizeof(struct estimate));
}

struct estimator *estimator_new(const struct estimator_options *options)
{
    struct estimator *estimator = g_new0(struct estimator, 1);

    estimator->options = *options;
    estimator->accounts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)account_free);
    estimator->left = g_hash_table_new(NULL, NULL);
    estimator->trap_factor = 1;
    estimator->counters = counter_check_new();
    estimator->unattributed = unattributed_new(options->unknown_stack, options->buffer_bytes);
    estimator->epoch.estimates = estimates_new();
    estimator->model.estimates = estimates_new();
    return estimator;
}

void estimator_free(struct estimator *estimator)
{
    if (!estimator)
        return;
    g_array_unref(estimator->model.estimates);
    g_array_unref(estimator->epoch.estimates);
    unattributed_free(estimator->unattributed);
    counter_check_free(estimator->counters);
    g_hash_table_unref(estimator->left);
    g_hash_table_unref(estimator->accounts);
    g_free(estimator);
}

static struct account *account_of(struct estimator *estimator, uint32_t tid)
{
    struct account *account = g_hash_table_lookup(estimator->accounts, GUINT_TO_POINTER(tid));

    if (!account) {
        account = account_new(tid, estimator->options.buffer_bytes, estimator->trap_factor);
        g_hash_table_insert(estimator->accounts, GUINT_TO_POINTER(tid), account);
    }
    return account;
}

static void note_site(struct estimator *estimator, uint32_t size_class, uint32_t stack,
                      double weight)
{
    unattributed_note_sample(estimator->unattributed, size_class, stack, weight);
    g_hash_table_remove(estimator->left, GUINT_TO_POINTER(size_class));
}

void estimator_add_object(struct estimator *estimator, const struct sample *sample, uint32_t stack)
{
    account_add_object(account_of(estimator, sample->tid), sample, stack);
    if (sample->group == GROUP_SMALL && sample->size_bytes < estimator->options.buffer_bytes)
        note_site(estimator, size_class_of(sample->type, sample->size_bytes), stack,
                  sample->weight * sample->thinning);
}

bool estimator_add_walked(struct estimator *estimator, const struct sample *sample, uint32_t type,
                          uint64_t bytes, uint64_t count)
{
    struct account *account = account_of(estimator, sample->tid);
    const struct size_class_tally *walked =
        bytes ? account_add_walked(account, sample, type, bytes, count) : NULL;

    return walked &&
           walked->bytes_since_sample > BUFFERS_IN_LOCK_STEP * (uint64_t)account->buffer_bytes &&
           walked->bytes.seen > SHARE_WORTH_A_SEARCH * account->sum.bytes.seen;
}

bool estimator_add_left(struct estimator *estimator, const struct sample *sample, uint32_t type,
                        uint64_t bytes, uint64_t count)
{
    void *size_class = GUINT_TO_POINTER(size_class_of(type, bytes / MAX(count, 1)));
    size_t left = GPOINTER_TO_SIZE(g_hash_table_lookup(estimator->left, size_class)) + bytes;

    estimator_add_walked(estimator, sample, type, bytes, count);
    g_hash_table_insert(estimator->left, size_class, GSIZE_TO_POINTER(left));
    return left > estimator->options.buffer_bytes;
}

void estimator_add_sighting(struct estimator *estimator, uint32_t type, uint32_t stack,
                            uint64_t size_bytes)
{
    note_site(estimator, size_class_of(type, size_bytes), stack,
              (double)size_bytes / estimator->options.buffer_bytes);
}

void estimator_add_overflow(struct estimator *estimator, const struct sample *sample)
{
    account_add_overflow(account_of(estimator, sample->tid), sample,
                         estimator->options.unknown_stack);
}

void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total)
{
    counter_check_note(estimator->counters, threads, total);
}

static uint64_t rounded(double amount)
{
    return (uint64_t)llround(CLAMP(amount, 0, MAX_AMOUNT));
}

static void emit(const struct estimator *estimator, const struct estimate *estimate,
                 uint64_t samples, uint64_t time_ns)
{
    struct event event = {
        .kind = EVENT_ALLOC,
        .pid = estimator->options.pid,
        .tid = estimate->tid,
        .time_ns = time_ns,
        .alloc = {size_class_type(estimate->size_class), estimate->stack, rounded(estimate->bytes),
                  rounded(estimate->count), samples},
    };

    if (event.alloc.bytes)
        event_emit(estimator->options.sink, &event);
}

static struct size_class_tally *walked_of(const struct account *account,
                                          const struct site_tally *site)
{
    return g_hash_table_lookup(account->size_classes, GUINT_TO_POINTER(site->size_class));
}

static void settle_site(struct estimator *estimator, const struct account *account,
                        const struct site_tally *site, struct scale scale)
{
    const struct size_class_tally *walked = walked_of(account, site);
    double claim = scale_apply(scale, site->byte_claim), granted = 0;
    struct estimate estimate = {account->tid, site->size_class, site->stack,
                                scale_apply(scale, site->bytes), scale_apply(scale, site->count)};

    if (walked && walked->byte_claims > 0) {
        granted = scale_apply(scale, walked->bytes) * claim / walked->byte_claims;
        estimate.bytes += granted;
        estimate.count += scale_apply(scale, walked->count) *
                          scale_apply(scale, site->count_claim) / walked->count_claims;
    }
    if (estimate.bytes > 0) {
        g_array_append_val(estimator->epoch.estimates, estimate);
        estimator->epoch.samples += site->samples;
    }
    unattributed_note_site(estimator->unattributed, &estimate, claim - granted);
    estimate.bytes += site->exact_bytes;
    estimate.count = MAX(estimate.count + site->exact_count, 1);
    emit(estimator, &estimate, site->samples, site->time_ns);
}

/* Returns the bytes that it has accounted for. */
static double settle_account(struct estimator *estimator, const struct account *account,
                             struct scale scale)
{
    GHashTableIter iterator;
    struct site_tally *site;
    struct size_class_tally *walked;

    g_hash_table_iter_init(&iterator, account->sites);
    while (g_hash_table_iter_next(&iterator, (void **)&site, NULL)) {
        walked = walked_of(account, site);
        if (walked) {
            walked->byte_claims += scale_apply(scale, site->byte_claim);
            walked->count_claims += scale_apply(scale, site->count_claim);
        }
    }
    g_hash_table_iter_init(&iterator, account->sites);
    while (g_hash_table_iter_next(&iterator, (void **)&site, NULL))
        settle_site(estimator, account, site, scale);

    g_hash_table_iter_init(&iterator, account->size_classes);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&walked)) {
        struct estimate unclaimed = {account->tid, walked->size_class,
                                     .bytes = scale_apply(scale, walked->bytes),
                                     .count = scale_apply(scale, walked->count)};

        if (walked->byte_claims <= 0)
            unattributed_add(estimator->unattributed, &unclaimed);
    }
    estimator->epoch.bytes.seen += account->sum.bytes.seen;
    estimator->epoch.bytes.missed += account->sum.bytes.missed;
    estimator->epoch.found_missed_bytes += scale.missed_share * account->sum.bytes.missed;
    return scale_apply(scale, account->sum.bytes) + account->exact_bytes;
}

static void place_unattributed(struct estimator *estimator, bool is_last)
{
    GArray *epoch = estimator->epoch.estimates;
    guint first = epoch->len;

    unattributed_place(estimator->unattributed, is_last, epoch);
    for (guint i = first; i < epoch->len; i++)
        emit(estimator, &g_array_index(epoch, struct estimate, i), 0, estimator->time_ns);
}

static double sum_of(const GArray *estimates)
{
    double bytes = 0;

    for (guint i = 0; i < estimates->len; i++)
        bytes += g_array_index(estimates, struct estimate, i).bytes;
    return bytes;
}

static bool can_stand_for(const struct epoch *epoch, double bytes)
{
    return epoch->samples >= SAMPLES_OF_A_BUSY_EPOCH ||
           (epoch->estimates->len && MAX_TAIL_IN_EPOCHS * sum_of(epoch->estimates) >= bytes);
}

static void place_like_model(struct estimator *estimator, double bytes)
{
    const GArray *model = estimator->model.estimates;
    double share = bytes / sum_of(model);

    for (guint i = 0; i < model->len; i++) {
        struct estimate estimate = g_array_index(model, struct estimate, i);

        estimate.bytes *= share;
        estimate.count *= share;
        emit(estimator, &estimate, 0, estimator->time_ns);
    }
    counter_check_settle(estimator->counters, 0, bytes);
}

static void add_to_model(struct estimator *estimator)
{
    const struct epoch *epoch = &estimator->epoch;

    g_array_append_vals(estimator->model.estimates, epoch->estimates->data, epoch->estimates->len);
    estimator->model.samples += epoch->samples;
}

static void epoch_clear(struct epoch *epoch)
{
    g_array_set_size(epoch->estimates, 0);
    *epoch = (struct epoch){epoch->estimates};
}

/* The tail is what the runtime has counted and no sample accounts for. Later samples usually take
 * it, but after a burst that ended between two intervals there are none. */
static void settle_tail(struct estimator *estimator, double tail_bytes)
{
    bool is_new_model = can_stand_for(&estimator->epoch, tail_bytes);

    if (is_new_model) {
        epoch_clear(&estimator->model);
        add_to_model(estimator);
    } else if (estimator->is_model_recent && tail_bytes >= 1 &&
               can_stand_for(&estimator->model, tail_bytes)) {
        place_like_model(estimator, tail_bytes);
    }
    estimator->is_model_recent = is_new_model;
}

/* The total must be right in the end. The last epoch is short, so it joins the one before. */
static void settle_last_tail(struct estimator *estimator, double tail_bytes)
{
    const struct estimator_options *options = &estimator->options;
    const struct estimate unknown = {options->pid, size_class_of(options->unknown_type, 0),
                                     options->unknown_stack, tail_bytes};

    if (!estimator->is_model_recent && can_stand_for(&estimator->epoch, tail_bytes))
        epoch_clear(&estimator->model);
    add_to_model(estimator);
    if (can_stand_for(&estimator->model, tail_bytes))
        place_like_model(estimator, tail_bytes);
    else
        emit(estimator, &unknown, 0, estimator->time_ns);
}

/* The contexts that more than one of this epoch's threads has used. */
static GHashTable *shared_contexts(const GList *accounts)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GHashTable *shared = g_hash_table_new(NULL, NULL);

    for (; accounts; accounts = accounts->next) {
        void *context = GSIZE_TO_POINTER(((const struct account *)accounts->data)->context);

        if (!g_hash_table_add(seen, context))
            g_hash_table_add(shared, context);
    }
    return shared;
}

static void settle_accounts(struct estimator *estimator)
{
    g_autoptr(GList) accounts = g_hash_table_get_values(estimator->accounts);
    g_autoptr(GHashTable) shared = shared_contexts(accounts);
    g_autoptr(GPtrArray) pool = g_ptr_array_new();
    struct sample_sum pool_sum = {0};
    struct residual pool_residual, residual;
    bool is_counted = counter_check_residual(estimator->counters, &pool_residual);

    for (const GList *item = accounts; item; item = item->next) {
        struct account *account = item->data;

        account_close(account);
        if (account->intervals >= INTERVALS_FOR_OWN_COUNT &&
            !g_hash_table_contains(shared, GSIZE_TO_POINTER(account->context)) &&
            counter_check_residual_of(estimator->counters, account->context, &residual)) {
            pool_residual.bytes -= residual.bytes;
            pool_residual.old_bytes -= residual.old_bytes;
            residual.bytes -= account->exact_bytes;
            counter_check_settle(
                estimator->counters, account->context,
                settle_account(estimator, account, scale_to_residual(&account->sum, residual)));
        } else {
            g_ptr_array_add(pool, account);
            sample_sum_add(&pool_sum, &account->sum);
            pool_residual.bytes -= account->exact_bytes;
        }
    }

    struct scale scale =
        is_counted ? scale_to_residual(&pool_sum, pool_residual) : scale_by_estimate();

    for (guint i = 0; i < pool->len; i++)
        counter_check_settle(estimator->counters, 0,
                             settle_account(estimator, pool->pdata[i], scale));
    g_hash_table_remove_all(estimator->accounts);
}

void estimator_settle(struct estimator *estimator, uint64_t time_ns, bool is_last)
{
    struct residual tail;

    estimator->time_ns = time_ns;
    epoch_clear(&estimator->epoch);
    settle_accounts(estimator);
    estimator->trap_factor = trap_factor_after(estimator->trap_factor, estimator->epoch.bytes,
                                               estimator->epoch.found_missed_bytes);
    place_unattributed(estimator, is_last);
    if (!counter_check_residual(estimator->counters, &tail))
        tail.bytes = 0;
    if (!is_last)
        settle_tail(estimator, tail.bytes);
    else if (tail.bytes >= 1)
        settle_last_tail(estimator, tail.bytes);
    counter_check_close_epoch(estimator->counters);
}
