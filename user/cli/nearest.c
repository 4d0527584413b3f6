#include "nearest.h"

#include <glib.h>
#include <stdint.h>

#define MAX_LENGTH 64

/* An insertion, a deletion, another letter and a swap are each one change. */
static size_t changes_between(const char *a, const char *b)
{
    size_t rows = MIN(strlen(a), MAX_LENGTH), columns = MIN(strlen(b), MAX_LENGTH);
    uint8_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = {0};

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int least = (int)(i + j);

            if (i && j)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[rows][columns];
}

const char *nearest_name(const char *word, const char *const *names, bool *is_near)
{
    g_autofree char *lower = g_ascii_strdown(word, -1);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (; *names; names++) {
        bool is_cut_short = strlen(lower) > 2 && g_str_has_prefix(*names, lower);
        size_t changes = changes_between(lower, *names);

        changes = is_cut_short ? MIN(changes, 1) : changes;
        if (changes < least) {
            least = changes;
            nearest = *names;
        }
    }
    if (is_near)
        *is_near = least <= (strlen(lower) + 1) / 3;
    return nearest;
}
