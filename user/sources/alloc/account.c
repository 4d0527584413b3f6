#include "account.h"

#include "word_keys.h"

struct addition {
    struct tally *tally;
    double amount;
};

static guint hash_site(const void *key)
{
    const struct site_tally *site = key;

    return site->stack * 0x9e3779b1U + site->size_class;
}

static gboolean sites_equal(const void *left, const void *right)
{
    const struct site_tally *a = left, *b = right;

    return a->size_class == b->size_class && a->stack == b->stack;
}

struct account *account_new(uint32_t tid, uint32_t buffer_bytes, double trap_factor)
{
    struct account *account = g_new0(struct account, 1);

    account->tid = tid;
    account->buffer_bytes = buffer_bytes;
    account->trap_factor = trap_factor;
    account->sites = g_hash_table_new_full(hash_site, sites_equal, g_free, NULL);
    account->size_classes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int group = 0; group < GROUPS_PER_TARGET; group++)
        account->open[group].additions = g_array_new(false, false, sizeof(struct addition));
    return account;
}

void account_free(struct account *account)
{
    for (int group = 0; group < GROUPS_PER_TARGET; group++)
        g_array_unref(account->open[group].additions);
    g_hash_table_unref(account->size_classes);
    g_hash_table_unref(account->sites);
    g_free(account);
}

static void close_interval(struct account *account, struct open_interval *interval)
{
    double slowdown = slowdown_of(interval->share_in_traps * account->trap_factor);

    for (guint i = 0; i < interval->additions->len; i++) {
        const struct addition *addition = &g_array_index(interval->additions, struct addition, i);

        addition->tally->missed += addition->amount * slowdown;
    }
    if (interval->additions->len)
        account->sum.max_slowdown = MAX(account->sum.max_slowdown, slowdown);
    g_array_set_size(interval->additions, 0);
    interval->share_in_traps = 0;
}

void account_close(struct account *account)
{
    for (int group = 0; group < GROUPS_PER_TARGET; group++)
        close_interval(account, &account->open[group]);
}

static void count_hit(struct account *account, const struct sample *sample)
{
    struct open_interval *interval = &account->open[sample->group];

    if (interval->number != sample->interval) {
        close_interval(account, interval);
        interval->number = sample->interval;
        account->intervals += sample->group == GROUP_SMALL;
    }
    interval->share_in_traps += sample->thinning * sample->hit_share;
}

static void add(struct account *account, const struct sample *sample, struct tally *tally,
                double amount)
{
    struct addition addition = {tally, amount * sample->weight * sample->thinning};

    tally->seen += addition.amount;
    /* Probes that stay armed slow the thread too, but miss nothing by it. */
    if (sample->weight > 1 && sample->hit_share > 0)
        g_array_append_val(account->open[sample->group].additions, addition);
}

static struct site_tally *account_site(struct account *account, const struct sample *sample,
                                       uint32_t stack)
{
    struct site_tally key = {size_class_of(sample->type, sample->size_bytes), stack};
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
    account->sum.has_small |= sample->group == GROUP_SMALL;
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
    struct size_class_tally *walked =
        g_hash_table_lookup(account->size_classes, GUINT_TO_POINTER(site->size_class));
    double size = (double)MAX(sample->size_bytes, 1);

    site->samples++;
    site->time_ns = sample->time_ns;
    account->context = sample->context ? sample->context : account->context;
    count_hit(account, sample);
    if (sample->group == GROUP_LARGE && sample->weight == 1) {
        add_exactly(account, sample, site);
        return;
    }
    add_to_site(account, sample, site, size);
    /* An object is sampled with a chance of about its size over the buffer's. So it stands
     * for a buffer's worth of its site, of which all but itself is in the walks. */
    if (sample->group == GROUP_SMALL && size < account->buffer_bytes) {
        add(account, sample, &site->byte_claim, account->buffer_bytes - size);
        add(account, sample, &site->count_claim, account->buffer_bytes / size - 1);
        if (walked)
            walked->bytes_since_sample = 0;
    }
}

const struct size_class_tally *account_add_walked(struct account *account,
                                                  const struct sample *sample, uint32_t type,
                                                  uint64_t bytes, uint64_t count)
{
    uint32_t size_class = size_class_of(type, bytes / MAX(count, 1));
    struct size_class_tally *tally =
        find_or_add_word(account->size_classes, size_class, sizeof(*tally));

    tally->size_class = size_class;
    tally->bytes_since_sample += bytes;
    add(account, sample, &tally->bytes, (double)bytes);
    add(account, sample, &tally->count, (double)count);
    add(account, sample, &account->sum.bytes, (double)bytes);
    return tally;
}

void account_add_overflow(struct account *account, const struct sample *sample, uint32_t stack)
{
    struct site_tally *site = account_site(account, sample, stack);

    site->time_ns = sample->time_ns;
    if (sample->group == GROUP_LARGE)
        add_exactly(account, sample, site);
    else
        add_to_site(account, sample, site, (double)MAX(sample->size_bytes, account->buffer_bytes));
}
