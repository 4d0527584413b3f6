#include "counter_check.h"

#include "word_keys.h"

/* A reading that races with a refill can be off by a buffer; more means another thread. */
#define MAX_STEP_BACK_BYTES 65536.0

struct thread_entry {
    double counted;
    struct residual residual;
    uint64_t reading; /* the last that had it */
    bool has_settled;
    bool has_changed_hands; /* in this epoch, its context went from one thread to another */
};

struct counter_check {
    GHashTable *threads; /* context -> struct thread_entry */
    uint64_t readings;
    double counted;
    struct residual residual;
};

struct counter_check *counter_check_new(void)
{
    struct counter_check *check = g_new0(struct counter_check, 1);

    check->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return check;
}

void counter_check_free(struct counter_check *check)
{
    g_hash_table_unref(check->threads);
    g_free(check);
}

static struct thread_entry *entry_of(const struct counter_check *check, uint64_t context)
{
    return g_hash_table_lookup(check->threads, GSIZE_TO_POINTER(context));
}

static gboolean has_ended(void *context G_GNUC_UNUSED, void *entry, void *check)
{
    return ((struct thread_entry *)entry)->reading != ((struct counter_check *)check)->readings;
}

void counter_check_note(struct counter_check *check, const GArray *threads, uint64_t total)
{
    bool is_first = check->readings++ == 0;

    check->residual.bytes += is_first ? 0 : (double)total - check->counted;
    check->counted = (double)total;
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_bytes *thread = &g_array_index(threads, struct thread_bytes, i);
        struct thread_entry *entry =
            find_or_add_word(check->threads, thread->context, sizeof(*entry));
        double counted = (double)thread->bytes;

        entry->has_changed_hands |= counted + MAX_STEP_BACK_BYTES < entry->counted;
        entry->residual.bytes += is_first ? 0 : counted - entry->counted;
        entry->counted = counted;
        entry->reading = check->readings;
    }
    g_hash_table_foreach_remove(check->threads, has_ended, check);
}

bool counter_check_residual(const struct counter_check *check, struct residual *residual)
{
    *residual = check->residual;
    return check->readings > 1;
}

bool counter_check_residual_of(const struct counter_check *check, uint64_t context,
                               struct residual *residual)
{
    const struct thread_entry *entry = entry_of(check, context);

    *residual = entry ? entry->residual : (struct residual){0};
    return check->readings > 1 && entry && !entry->has_changed_hands;
}

void counter_check_settle(struct counter_check *check, uint64_t context, double bytes)
{
    struct thread_entry *entry = entry_of(check, context);

    check->residual.bytes -= bytes;
    if (entry) {
        entry->residual.bytes -= bytes;
        entry->has_settled = true;
    }
}

void counter_check_close_epoch(struct counter_check *check)
{
    GHashTableIter iterator;

    check->residual.old_bytes = check->residual.bytes;
    g_hash_table_iter_init(&iterator, check->threads);
    for (struct thread_entry *entry; g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        if (!entry->has_settled)
            entry->residual.bytes = 0;
        entry->residual.old_bytes = entry->residual.bytes;
        entry->has_settled = entry->has_changed_hands = false;
    }
}
