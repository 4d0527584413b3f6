#include "ledger.h"

/* A reading that races with a refill can be off by a buffer; more means another thread. */
#define MAX_STEP_BACK_BYTES 65536.0

struct thread_entry {
    double counted, owed;
    uint64_t reading; /* the last that had it */
    bool has_paid;
    bool has_changed_hands; /* in this round, its context went from one thread to another */
};

struct ledger {
    GHashTable *threads; /* context -> struct thread_entry */
    uint64_t readings;
    double counted, owed;
};

struct ledger *ledger_new(void)
{
    struct ledger *ledger = g_new0(struct ledger, 1);

    ledger->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    g_hash_table_unref(ledger->threads);
    g_free(ledger);
}

static struct thread_entry *entry_of(const struct ledger *ledger, uint64_t context)
{
    return g_hash_table_lookup(ledger->threads, GSIZE_TO_POINTER(context));
}

static gboolean has_ended(void *context, void *entry, void *ledger)
{
    (void)context;
    return ((struct thread_entry *)entry)->reading != ((struct ledger *)ledger)->readings;
}

void ledger_note(struct ledger *ledger, const GArray *threads, uint64_t total)
{
    bool is_first = ledger->readings++ == 0;

    ledger->owed += is_first ? 0 : (double)total - ledger->counted;
    ledger->counted = (double)total;
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_bytes *thread = &g_array_index(threads, struct thread_bytes, i);
        struct thread_entry *entry = entry_of(ledger, thread->context);
        double counted = (double)thread->bytes;

        if (!entry) {
            entry = g_new0(struct thread_entry, 1);
            g_hash_table_insert(ledger->threads, GSIZE_TO_POINTER(thread->context), entry);
        }
        entry->has_changed_hands |= counted + MAX_STEP_BACK_BYTES < entry->counted;
        entry->owed += is_first ? 0 : counted - entry->counted;
        entry->counted = counted;
        entry->reading = ledger->readings;
    }
    g_hash_table_foreach_remove(ledger->threads, has_ended, ledger);
}

bool ledger_owed(const struct ledger *ledger, double *bytes)
{
    *bytes = ledger->owed;
    return ledger->readings > 1;
}

bool ledger_owed_by(const struct ledger *ledger, uint64_t context, double *bytes)
{
    const struct thread_entry *entry = entry_of(ledger, context);

    *bytes = entry ? entry->owed : 0;
    return ledger->readings > 1 && entry && !entry->has_changed_hands;
}

void ledger_pay(struct ledger *ledger, uint64_t context, double bytes)
{
    struct thread_entry *entry = entry_of(ledger, context);

    ledger->owed -= bytes;
    if (entry) {
        entry->owed -= bytes;
        entry->has_paid = true;
    }
}

void ledger_close_round(struct ledger *ledger)
{
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, ledger->threads);
    for (struct thread_entry *entry; g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        if (!entry->has_paid)
            entry->owed = 0;
        entry->has_paid = entry->has_changed_hands = false;
    }
}
