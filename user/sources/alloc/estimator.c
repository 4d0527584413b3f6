#include "estimator.h"

#include "account.h"
#include "ledger.h"
#include "orphans.h"

#include <math.h>

/* A thread that was seen in this many slots of a round is fitted to its own count. The others, such
 * as a pool's, are seen too seldom for that, and share what is left of the total. */
#define SLOTS_FOR_OWN_COUNT 8
/* Bytes that no sample accounts for are taken to be like a round that has this many samples, or
 * that has at least an eighth as many bytes. */
#define SAMPLES_OF_A_BUSY_ROUND 100
#define MAX_TAIL_IN_ROUNDS 8
/* By chance alone, a shape fills this many buffers without a trigger once in millions of times. */
#define BUFFERS_IN_LOCK_STEP 16
#define SHARE_WORTH_A_SEARCH 0.01
#define MAX_AMOUNT 9e18

/* The sampled part of what a round has emitted. */
struct round {
    GArray *estimates;
    uint64_t samples;
    struct tally bytes;
    double found_missed_bytes;
};

struct estimator {
    struct estimator_options options;
    GHashTable *accounts; /* tid -> struct account */
    GHashTable *left;     /* shape -> its bytes in threads' last buffers, since its site was seen */
    double trap_factor;
    struct ledger *ledger;
    struct orphans *orphans;
    struct round round, model; /* this one, and the last that could stand for more */
    bool is_model_recent;      /* it is the round just before this one */
    uint64_t time_ns;          /* of this round's end */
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
    estimator->ledger = ledger_new();
    estimator->orphans = orphans_new(options->unknown_stack, options->buffer_bytes);
    estimator->round.estimates = estimates_new();
    estimator->model.estimates = estimates_new();
    return estimator;
}

void estimator_free(struct estimator *estimator)
{
    if (!estimator)
        return;
    g_array_unref(estimator->model.estimates);
    g_array_unref(estimator->round.estimates);
    orphans_free(estimator->orphans);
    ledger_free(estimator->ledger);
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

static void note_site(struct estimator *estimator, uint32_t shape, uint32_t stack, double weight)
{
    orphans_note_trigger(estimator->orphans, shape, stack, weight);
    g_hash_table_remove(estimator->left, GUINT_TO_POINTER(shape));
}

void estimator_add_object(struct estimator *estimator, const struct sample *sample, uint32_t stack)
{
    account_add_object(account_of(estimator, sample->tid), sample, stack);
    if (sample->lane == LANE_SMALL && sample->size_bytes < estimator->options.buffer_bytes)
        note_site(estimator, shape_of(sample->type, sample->size_bytes), stack,
                  sample->weight * sample->thinning);
}

bool estimator_add_walked(struct estimator *estimator, const struct sample *sample, uint32_t type,
                          uint64_t bytes, uint64_t count)
{
    struct account *account = account_of(estimator, sample->tid);
    const struct shape_tally *walked =
        bytes ? account_add_walked(account, sample, type, bytes, count) : NULL;

    return walked &&
           walked->bytes_since_trigger > BUFFERS_IN_LOCK_STEP * (uint64_t)account->buffer_bytes &&
           walked->bytes.seen > SHARE_WORTH_A_SEARCH * account->sum.bytes.seen;
}

bool estimator_add_left(struct estimator *estimator, const struct sample *sample, uint32_t type,
                        uint64_t bytes, uint64_t count)
{
    void *shape = GUINT_TO_POINTER(shape_of(type, bytes / MAX(count, 1)));
    size_t left = GPOINTER_TO_SIZE(g_hash_table_lookup(estimator->left, shape)) + bytes;

    estimator_add_walked(estimator, sample, type, bytes, count);
    g_hash_table_insert(estimator->left, shape, GSIZE_TO_POINTER(left));
    return left > estimator->options.buffer_bytes;
}

void estimator_add_sighting(struct estimator *estimator, uint32_t type, uint32_t stack,
                            uint64_t size_bytes)
{
    note_site(estimator, shape_of(type, size_bytes), stack,
              (double)size_bytes / estimator->options.buffer_bytes);
}

void estimator_add_overflow(struct estimator *estimator, const struct sample *sample)
{
    account_add_overflow(account_of(estimator, sample->tid), sample,
                         estimator->options.unknown_stack);
}

void estimator_note_counters(struct estimator *estimator, const GArray *threads, uint64_t total)
{
    ledger_note(estimator->ledger, threads, total);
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
        .alloc = {shape_type(estimate->shape), estimate->stack, rounded(estimate->bytes),
                  rounded(estimate->count), samples},
    };

    if (event.alloc.bytes)
        event_emit(estimator->options.sink, &event);
}

static struct shape_tally *walked_of(const struct account *account, const struct site_tally *site)
{
    return g_hash_table_lookup(account->shapes, GUINT_TO_POINTER(site->shape));
}

static void settle_site(struct estimator *estimator, const struct account *account,
                        const struct site_tally *site, struct scale scale)
{
    const struct shape_tally *walked = walked_of(account, site);
    double claim = scale_apply(scale, site->byte_claim), granted = 0;
    struct estimate estimate = {account->tid, site->shape, site->stack,
                                scale_apply(scale, site->bytes), scale_apply(scale, site->count)};

    if (walked && walked->byte_claims > 0) {
        granted = scale_apply(scale, walked->bytes) * claim / walked->byte_claims;
        estimate.bytes += granted;
        estimate.count += scale_apply(scale, walked->count) *
                          scale_apply(scale, site->count_claim) / walked->count_claims;
    }
    if (estimate.bytes > 0) {
        g_array_append_val(estimator->round.estimates, estimate);
        estimator->round.samples += site->samples;
    }
    orphans_note_site(estimator->orphans, &estimate, claim - granted);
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
    struct shape_tally *walked;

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

    g_hash_table_iter_init(&iterator, account->shapes);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&walked)) {
        struct estimate unclaimed = {account->tid, walked->shape,
                                     .bytes = scale_apply(scale, walked->bytes),
                                     .count = scale_apply(scale, walked->count)};

        if (walked->byte_claims <= 0)
            orphans_add(estimator->orphans, &unclaimed);
    }
    estimator->round.bytes.seen += account->sum.bytes.seen;
    estimator->round.bytes.missed += account->sum.bytes.missed;
    estimator->round.found_missed_bytes += scale.missed_share * account->sum.bytes.missed;
    return scale_apply(scale, account->sum.bytes) + account->exact_bytes;
}

static void place_orphans(struct estimator *estimator, bool is_last)
{
    GArray *round = estimator->round.estimates;
    guint first = round->len;

    orphans_place(estimator->orphans, is_last, round);
    for (guint i = first; i < round->len; i++)
        emit(estimator, &g_array_index(round, struct estimate, i), 0, estimator->time_ns);
}

static double sum_of(const GArray *estimates)
{
    double bytes = 0;

    for (guint i = 0; i < estimates->len; i++)
        bytes += g_array_index(estimates, struct estimate, i).bytes;
    return bytes;
}

static bool can_stand_for(const struct round *round, double bytes)
{
    return round->samples >= SAMPLES_OF_A_BUSY_ROUND ||
           (round->estimates->len && MAX_TAIL_IN_ROUNDS * sum_of(round->estimates) >= bytes);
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
    ledger_pay(estimator->ledger, 0, bytes);
}

static void add_to_model(struct estimator *estimator)
{
    const struct round *round = &estimator->round;

    g_array_append_vals(estimator->model.estimates, round->estimates->data, round->estimates->len);
    estimator->model.samples += round->samples;
}

static void round_clear(struct round *round)
{
    g_array_set_size(round->estimates, 0);
    *round = (struct round){round->estimates};
}

/* The tail is what the runtime has counted and no sample accounts for. Later samples usually take
 * it, but after a burst that ended between two slots there are none. */
static void settle_tail(struct estimator *estimator, double tail_bytes)
{
    bool is_new_model = can_stand_for(&estimator->round, tail_bytes);

    if (is_new_model) {
        round_clear(&estimator->model);
        add_to_model(estimator);
    } else if (estimator->is_model_recent && tail_bytes >= 1 &&
               can_stand_for(&estimator->model, tail_bytes)) {
        place_like_model(estimator, tail_bytes);
    }
    estimator->is_model_recent = is_new_model;
}

/* The total must be right in the end. The last round is short, so it joins the one before. */
static void settle_last_tail(struct estimator *estimator, double tail_bytes)
{
    const struct estimator_options *options = &estimator->options;
    const struct estimate unknown = {options->pid, shape_of(options->unknown_type, 0),
                                     options->unknown_stack, tail_bytes};

    if (!estimator->is_model_recent && can_stand_for(&estimator->round, tail_bytes))
        round_clear(&estimator->model);
    add_to_model(estimator);
    if (can_stand_for(&estimator->model, tail_bytes))
        place_like_model(estimator, tail_bytes);
    else
        emit(estimator, &unknown, 0, estimator->time_ns);
}

/* The contexts that more than one of this round's threads has used. */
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
    struct debt pool_owed, owed;
    bool is_counted = ledger_owed(estimator->ledger, &pool_owed);

    for (const GList *item = accounts; item; item = item->next) {
        struct account *account = item->data;

        account_close(account);
        if (account->slots >= SLOTS_FOR_OWN_COUNT &&
            !g_hash_table_contains(shared, GSIZE_TO_POINTER(account->context)) &&
            ledger_owed_by(estimator->ledger, account->context, &owed)) {
            pool_owed.bytes -= owed.bytes;
            pool_owed.old_bytes -= owed.old_bytes;
            owed.bytes -= account->exact_bytes;
            ledger_pay(estimator->ledger, account->context,
                       settle_account(estimator, account, scale_to_debt(&account->sum, owed)));
        } else {
            g_ptr_array_add(pool, account);
            sample_sum_add(&pool_sum, &account->sum);
            pool_owed.bytes -= account->exact_bytes;
        }
    }

    struct scale scale = is_counted ? scale_to_debt(&pool_sum, pool_owed) : scale_by_estimate();

    for (guint i = 0; i < pool->len; i++)
        ledger_pay(estimator->ledger, 0, settle_account(estimator, pool->pdata[i], scale));
    g_hash_table_remove_all(estimator->accounts);
}

void estimator_settle(struct estimator *estimator, uint64_t time_ns, bool is_last)
{
    struct debt tail;

    estimator->time_ns = time_ns;
    round_clear(&estimator->round);
    settle_accounts(estimator);
    estimator->trap_factor = trap_factor_after(estimator->trap_factor, estimator->round.bytes,
                                               estimator->round.found_missed_bytes);
    place_orphans(estimator, is_last);
    if (!ledger_owed(estimator->ledger, &tail))
        tail.bytes = 0;
    if (!is_last)
        settle_tail(estimator, tail.bytes);
    else if (tail.bytes >= 1)
        settle_last_tail(estimator, tail.bytes);
    ledger_close_round(estimator->ledger);
}
