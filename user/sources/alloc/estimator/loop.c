#include "loop.h"

#include "size_class.h"

#define LEAST_LENGTH 24
#define MAX_ALWAYS_SEEN_BYTES 512 /* Mono may place a larger object outside the buffer, unseen */

/* Allocations in a row at one stack. A runtime's slow path may make several attempts for one
 * object, or hide it in one, so attempts leave only the stack to compare. */
struct run {
    uint32_t stack, types_hash;
    bool has_attempts;
    size_t start, end;
};

/* Whole turns of one loop: their first run, the runs in each, and how many. */
struct turns {
    size_t first, period, count;
};

static bool has_large_objects(const struct sample *burst, size_t count, uint32_t stack)
{
    bool has_any = false;

    for (size_t i = 0; i < count; i++) {
        if (burst[i].stack == stack && burst[i].size_bytes > MAX_ALWAYS_SEEN_BYTES)
            return true;
        has_any |= burst[i].stack == stack && burst[i].type;
    }
    return !has_any;
}

static GArray *runs_of(const struct sample *burst, size_t count, bool skips_large)
{
    GArray *runs = g_array_new(false, true, sizeof(struct run));
    struct run *run = NULL;

    for (size_t i = 0; i < count; i++) {
        if (skips_large && has_large_objects(burst, count, burst[i].stack))
            continue;
        if (!run || run->stack != burst[i].stack) {
            g_array_append_vals(runs, &(struct run){burst[i].stack, .start = i}, 1);
            run = &g_array_index(runs, struct run, runs->len - 1);
        }
        run->types_hash = run->types_hash * 0x9e3779b1U + burst[i].type;
        run->has_attempts |= !burst[i].type;
        run->end = i + 1;
    }
    return runs;
}

static bool are_alike(const struct run *a, const struct run *b)
{
    return a->stack == b->stack &&
           (a->has_attempts || b->has_attempts || a->types_hash == b->types_hash);
}

/* The loop that goes on for longest, for two turns or more, and the allocation at which it ends.
 * The first and last runs may be cut. */
static struct turns longest_turns(const GArray *array, size_t *reach)
{
    const struct run *runs = (const void *)array->data;
    struct turns best = {0, 1, 1};

    *reach = array->len ? runs[0].end : 0;
    for (size_t period = 2; 2 * period + 2 <= array->len; period++) {
        size_t end = 1 + period;

        while (end + 1 < array->len && are_alike(&runs[end], &runs[end - period]))
            end++;
        if (end > 2 * period && runs[end].start > *reach) {
            *reach = runs[end].start;
            best = (struct turns){1, period, (end - 1) / period};
        }
    }
    return best;
}

struct loop_site *loop_site_of(const GArray *loop, uint32_t type, uint32_t stack)
{
    for (guint i = 0; i < loop->len; i++) {
        struct loop_site *site = &g_array_index(loop, struct loop_site, i);

        if (site->sample.type == type && site->sample.stack == stack)
            return site;
    }
    return NULL;
}

/* Returns the bytes that it has added to the site's share. */
static double add_object(GArray *loop, const struct sample *object, double weight, bool is_varying)
{
    if (!object->type)
        return 0;
    if (!loop_site_of(loop, object->type, object->stack))
        g_array_append_vals(loop, &(struct loop_site){*object}, 1);

    struct loop_site *site = loop_site_of(loop, object->type, object->stack);

    site->share += weight * (double)object->size_bytes;
    site->is_varying |=
        is_varying || size_bucket_of(object->size_bytes) != size_bucket_of(site->sample.size_bytes);
    return weight * (double)object->size_bytes;
}

/* The runs at one place in the loop. Those without attempts stand for the others. */
static double add_place(GArray *loop, const struct sample *burst, const struct run *runs,
                        struct turns turns)
{
    double bytes = 0, clean = 0;

    for (size_t turn = 0; turn < turns.count; turn++)
        clean += !runs[turn * turns.period].has_attempts;
    for (size_t turn = 0; turn < turns.count; turn++) {
        const struct run *run = &runs[turn * turns.period];
        double weight = clean > 0 ? !run->has_attempts * (double)turns.count / clean : 1;

        for (size_t i = run->start; i < run->end; i++)
            bytes += burst[i].stack == run->stack ? add_object(loop, &burst[i], weight, false) : 0;
    }
    return bytes;
}

static GArray *find(const struct sample *burst, size_t count, bool skips_large)
{
    g_autoptr(GArray) runs = runs_of(burst, count, skips_large);
    g_autoptr(GArray) loop = g_array_new(false, false, sizeof(struct loop_site));
    size_t reach;
    struct turns turns = longest_turns(runs, &reach);
    double bytes = 0;

    if (reach < MAX(count / 2, LEAST_LENGTH))
        return NULL;
    for (size_t place = turns.first; place < turns.first + turns.period; place++)
        bytes += add_place(loop, burst, &g_array_index(runs, struct run, place), turns);
    for (size_t i = 0; skips_large && i < reach; i++) {
        if (has_large_objects(burst, count, burst[i].stack))
            bytes += add_object(loop, &burst[i], 1, true);
    }
    for (guint i = 0; i < loop->len; i++)
        g_array_index(loop, struct loop_site, i).share /= bytes;
    return bytes > 0 ? g_steal_pointer(&loop) : NULL;
}

GArray *loop_find(const struct sample *burst, size_t count)
{
    GArray *loop = find(burst, count, false);

    return loop ? loop : find(burst, count, true);
}
