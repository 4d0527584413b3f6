#include "ledger.h"

/* A reading that races with a refill can be off by a buffer; more means another thread. */
#define MAX_STEP_BACK_BYTES 65536.0

struct thread_entry {
    double counted;
    struct debt owed;
    uint64_t reading; /* the last that had it */
    bool has_paid;
    bool has_changed_hands; /* in this round, its context went from one thread to another */
};

struct ledger {
    GHashTable *threads; /* context -> struct thread_entry */
    uint64_t readings;
    double counted;
    struct debt owed;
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

    ledger->owed.bytes += is_first ? 0 : (double)total - ledger->counted;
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
        entry->owed.bytes += is_first ? 0 : counted - entry->counted;
        entry->counted = counted;
        entry->reading = ledger->readings;
    }
    g_hash_table_foreach_remove(ledger->threads, has_ended, ledger);
}

bool ledger_owed(const struct ledger *ledger, struct debt *debt)
{
    *debt = ledger->owed;
    return ledger->readings > 1;
}

bool ledger_owed_by(const struct ledger *ledger, uint64_t context, struct debt *debt)
{
    const struct thread_entry *entry = entry_of(ledger, context);

    *debt = entry ? entry->owed : (struct debt){0};
    return ledger->readings > 1 && entry && !entry->has_changed_hands;
}

void ledger_pay(struct ledger *ledger, uint64_t context, double bytes)
{
    struct thread_entry *entry = entry_of(ledger, context);

    ledger->owed.bytes -= bytes;
    if (entry) {
        entry->owed.bytes -= bytes;
        entry->has_paid = true;
    }
}

void ledger_close_round(struct ledger *ledger)
{
    GHashTableIter iterator;

    ledger->owed.old_bytes = ledger->owed.bytes;
    g_hash_table_iter_init(&iterator, ledger->threads);
    for (struct thread_entry *entry; g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        if (!entry->has_paid)
            entry->owed.bytes = 0;
        entry->owed.old_bytes = entry->owed.bytes;
        entry->has_paid = entry->has_changed_hands = false;
    }
}
