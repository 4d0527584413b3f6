#include "counters.h"

#include "word_keys.h"

/* A reading that races with a refill can be off by a buffer; more means another thread. */
#define MAX_STEP_BACK_BYTES 65536

struct thread_counter {
    uint64_t last_bytes;
    uint64_t reading; /* the last that had it */
    double epoch_bytes;
    bool has_changed_hands; /* in this epoch, its context went from one thread to another */
};

void counters_init(struct counters *counters)
{
    *counters = (struct counters){g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void counters_clear(struct counters *counters)
{
    g_hash_table_unref(counters->threads);
}

static gboolean has_ended(void *context G_GNUC_UNUSED, void *counter, void *counters)
{
    return ((struct thread_counter *)counter)->reading != ((struct counters *)counters)->readings;
}

void counters_note(struct counters *counters, const GArray *threads, uint64_t total)
{
    bool is_first = counters->readings++ == 0;

    counters->epoch_bytes += is_first ? 0 : (double)total - (double)counters->last_total;
    counters->last_total = total;
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_bytes *thread = &g_array_index(threads, struct thread_bytes, i);
        struct thread_counter *counter =
            find_or_add_word(counters->threads, thread->context, sizeof(*counter));
        double more = (double)thread->bytes - (double)counter->last_bytes;

        counter->has_changed_hands |= more < -MAX_STEP_BACK_BYTES;
        counter->epoch_bytes += is_first ? 0 : more;
        counter->last_bytes = thread->bytes;
        counter->reading = counters->readings;
    }
    g_hash_table_foreach_remove(counters->threads, has_ended, counters);
}

const double *counters_total(const struct counters *counters)
{
    return counters->readings > 1 ? &counters->epoch_bytes : NULL;
}

const double *counters_of(const struct counters *counters, uint64_t context)
{
    const struct thread_counter *counter =
        g_hash_table_lookup(counters->threads, GSIZE_TO_POINTER(context));

    return counters->readings > 1 && counter && !counter->has_changed_hands ? &counter->epoch_bytes
                                                                            : NULL;
}

void counters_close_epoch(struct counters *counters)
{
    GHashTableIter iterator;

    counters->epoch_bytes = 0;
    g_hash_table_iter_init(&iterator, counters->threads);
    for (struct thread_counter *counter;
         g_hash_table_iter_next(&iterator, NULL, (void **)&counter);)
        *counter = (struct thread_counter){counter->last_bytes, counter->reading};
}
