#include "history.h"

#define JOINED (MAX_DEEDS * 3 / 4) /* the oldest of a full history */

guint history_count_by(const GArray *history, uint64_t time_ns)
{
    guint low = 0, high = history->len;

    while (low < high) {
        guint middle = (low + high) / 2;

        if (g_array_index(history, struct deed, middle).since_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_but_time(const void *left, const void *right)
{
    const struct deed *a = left, *b = right;
    const uint64_t keys[][2] = {{a->activity, b->activity},
                                {a->stack, b->stack},
                                {a->labels, b->labels},
                                {a->lock, b->lock}};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

static void join_oldest(GArray *history)
{
    struct deed *deeds = (void *)history->data;
    uint64_t time_ns = deeds[0].since_ns;
    guint kept = 0;

    /* While they are sorted, each has its length in place of its time. */
    for (guint i = 0; i < JOINED; i++)
        deeds[i].since_ns = deeds[i + 1].since_ns - deeds[i].since_ns;
    qsort(deeds, JOINED, sizeof(*deeds), compare_but_time);
    for (guint i = 0; i < JOINED; i++) {
        struct deed deed = deeds[i];

        if (!kept || compare_but_time(&deeds[kept - 1], &deed)) {
            deeds[kept] = deed;
            deeds[kept++].since_ns = time_ns;
        }
        time_ns += deed.since_ns;
    }
    g_array_remove_range(history, kept, JOINED - kept);
}

void history_add(GArray *history, struct deed deed, uint64_t needed_ns)
{
    if (history->len) {
        const struct deed *last = &g_array_index(history, struct deed, history->len - 1);

        if (!compare_but_time(last, &deed))
            return;
        deed.since_ns = MAX(deed.since_ns, last->since_ns);
    }
    if (history->len >= MAX_DEEDS) {
        g_array_remove_range(history, 0, MAX(history_count_by(history, needed_ns), 1) - 1);
        if (history->len > JOINED)
            join_oldest(history);
        if (history->len > JOINED)
            g_array_remove_range(history, 0, history->len - JOINED);
    }
    g_array_append_val(history, deed);
}
