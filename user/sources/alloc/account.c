#include "account.h"

struct addition {
    struct tally *tally;
    double amount;
};

static guint hash_site(const void *key)
{
    const struct site_tally *site = key;

    return site->stack * 0x9e3779b1U + site->shape;
}

static gboolean sites_equal(const void *left, const void *right)
{
    const struct site_tally *a = left, *b = right;

    return a->shape == b->shape && a->stack == b->stack;
}

struct account *account_new(uint32_t tid, uint32_t buffer_bytes, double trap_factor)
{
    struct account *account = g_new0(struct account, 1);

    account->tid = tid;
    account->buffer_bytes = buffer_bytes;
    account->trap_factor = trap_factor;
    account->sites = g_hash_table_new_full(hash_site, sites_equal, g_free, NULL);
    account->shapes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int lane = 0; lane < LANES_PER_TARGET; lane++)
        account->open[lane].additions = g_array_new(false, false, sizeof(struct addition));
    return account;
}

void account_free(struct account *account)
{
    if (!account)
        return;
    for (int lane = 0; lane < LANES_PER_TARGET; lane++)
        g_array_unref(account->open[lane].additions);
    g_hash_table_unref(account->shapes);
    g_hash_table_unref(account->sites);
    g_free(account);
}

static void close_slot(struct account *account, struct open_slot *slot)
{
    double slowdown = slowdown_of(slot->share_in_traps * account->trap_factor);

    for (guint i = 0; i < slot->additions->len; i++) {
        const struct addition *addition = &g_array_index(slot->additions, struct addition, i);

        addition->tally->missed += addition->amount * slowdown;
    }
    if (slot->additions->len)
        account->sum.max_slowdown = MAX(account->sum.max_slowdown, slowdown);
    g_array_set_size(slot->additions, 0);
    slot->share_in_traps = 0;
}

void account_close(struct account *account)
{
    for (int lane = 0; lane < LANES_PER_TARGET; lane++)
        close_slot(account, &account->open[lane]);
}

static void count_hit(struct account *account, const struct sample *sample)
{
    struct open_slot *slot = &account->open[sample->lane];

    if (slot->number != sample->slot) {
        close_slot(account, slot);
        slot->number = sample->slot;
        account->slots += sample->lane == LANE_SMALL;
    }
    slot->share_in_traps += sample->thinning * sample->hit_share;
}

static void add(struct account *account, const struct sample *sample, struct tally *tally,
                double amount)
{
    struct addition addition = {tally, amount * sample->weight * sample->thinning};

    tally->seen += addition.amount;
    /* Probes that stay armed slow the thread too, but miss nothing by it. */
    if (sample->weight > 1 && sample->hit_share > 0)
        g_array_append_val(account->open[sample->lane].additions, addition);
}

static struct site_tally *account_site(struct account *account, const struct sample *sample,
                                       uint32_t stack)
{
    struct site_tally key = {shape_of(sample->type, sample->size_bytes), stack};
    struct site_tally *site = g_hash_table_lookup(account->sites, &key);

    if (!site) {
        site = g_memdup2(&key, sizeof(key));
        g_hash_table_add(account->sites, site);
    }
    return site;
}

/* `bytes` in objects of the sample's size. */
static void add_to_site(struct account *account, const struct sample *sample,
                        struct site_tally *site, double bytes)
{
    double weight = sample->weight * sample->thinning;

    add(account, sample, &site->bytes, bytes);
    add(account, sample, &site->count, bytes / (double)MAX(sample->size_bytes, 1));
    add(account, sample, &account->sum.bytes, bytes);
    account->sum.ceiling += weight * (double)MAX(sample->size_bytes, account->buffer_bytes);
    account->sum.slack = account->buffer_bytes;
    account->sum.has_gaps |= weight > 1;
    account->sum.has_small |= sample->lane == LANE_SMALL;
}

static void add_exactly(struct account *account, const struct sample *sample,
                        struct site_tally *site)
{
    site->exact_count += sample->weight;
    site->exact_bytes += sample->weight * (double)sample->size_bytes;
    account->exact_bytes += sample->weight * (double)sample->size_bytes;
}

void account_add_object(struct account *account, const struct sample *sample, uint32_t stack)
{
    struct site_tally *site = account_site(account, sample, stack);
    struct shape_tally *walked =
        g_hash_table_lookup(account->shapes, GUINT_TO_POINTER(site->shape));
    double size = (double)MAX(sample->size_bytes, 1);

    site->samples++;
    site->time_ns = sample->time_ns;
    account->context = sample->context ? sample->context : account->context;
    count_hit(account, sample);
    if (sample->lane == LANE_LARGE && sample->weight == 1) {
        add_exactly(account, sample, site);
        return;
    }
    add_to_site(account, sample, site, size);
    /* An object is a trigger with a chance of about its size over the buffer's. So it stands for a
     * buffer's worth of its site, of which all but itself is in the walks. */
    if (sample->lane == LANE_SMALL && size < account->buffer_bytes) {
        add(account, sample, &site->byte_claim, account->buffer_bytes - size);
        add(account, sample, &site->count_claim, account->buffer_bytes / size - 1);
        if (walked)
            walked->bytes_since_trigger = 0;
    }
}

const struct shape_tally *account_add_walked(struct account *account, const struct sample *sample,
                                             uint32_t type, uint64_t bytes, uint64_t count)
{
    uint32_t shape = shape_of(type, bytes / MAX(count, 1));
    struct shape_tally *tally = g_hash_table_lookup(account->shapes, GUINT_TO_POINTER(shape));

    if (!tally) {
        tally = g_new0(struct shape_tally, 1);
        tally->shape = shape;
        g_hash_table_insert(account->shapes, GUINT_TO_POINTER(shape), tally);
    }
    tally->bytes_since_trigger += bytes;
    add(account, sample, &tally->bytes, (double)bytes);
    add(account, sample, &tally->count, (double)count);
    add(account, sample, &account->sum.bytes, (double)bytes);
    return tally;
}

void account_add_overflow(struct account *account, const struct sample *sample, uint32_t stack)
{
    struct site_tally *site = account_site(account, sample, stack);

    site->time_ns = sample->time_ns;
    if (sample->lane == LANE_LARGE)
        add_exactly(account, sample, site);
    else
        add_to_site(account, sample, site, (double)MAX(sample->size_bytes, account->buffer_bytes));
}
