#include "survivors.h"

#include <glib.h>

struct survivors {
    GTree *set; /* of struct event */
};

static int compare_sites(const void *left, const void *right, void *unused)
{
    const struct event *a = left, *b = right;
    const uint32_t first[] = {a->pid, a->tid, a->outcome.objects.type, a->outcome.objects.stack};
    const uint32_t second[] = {b->pid, b->tid, b->outcome.objects.type, b->outcome.objects.stack};

    (void)unused;
    return memcmp(first, second, sizeof(first));
}

struct survivors *survivors_new(void)
{
    struct survivors survivors = {g_tree_new_full(compare_sites, NULL, g_free, NULL)};

    return g_memdup2(&survivors, sizeof(survivors));
}

void survivors_free(struct survivors *survivors)
{
    g_tree_unref(survivors->set);
    g_free(survivors);
}

void survivors_note(struct survivors *survivors, const struct event *event)
{
    const struct event_alloc *change = &event->outcome.objects;
    struct event *known = g_tree_lookup(survivors->set, event);
    struct event_alloc *live = known ? &known->outcome.objects : NULL;

    if (event->outcome.outcome == OUTCOME_SURVIVED && !live) {
        known = g_memdup2(event, sizeof(*event));
        g_tree_insert(survivors->set, known, known);
    } else if (event->outcome.outcome == OUTCOME_SURVIVED) {
        live->bytes += change->bytes;
        live->count += change->count;
        live->samples += change->samples;
    } else if (event->outcome.was_live && live) {
        live->bytes -= MIN(change->bytes, live->bytes);
        live->count -= MIN(change->count, live->count);
        live->samples -= MIN(change->samples, live->samples);
        if (!live->count)
            g_tree_remove(survivors->set, event);
    }
}

void survivors_forget(struct survivors *survivors, uint32_t pid)
{
    const struct event first = {.pid = pid};

    for (GTreeNode *node; (node = g_tree_lower_bound(survivors->set, &first)) &&
                          ((struct event *)g_tree_node_key(node))->pid == pid;)
        g_tree_remove(survivors->set, g_tree_node_key(node));
}

void survivors_carry(const struct survivors *survivors, uint64_t time_ns, struct event_sink sink)
{
    for (GTreeNode *node = g_tree_node_first(survivors->set); node; node = g_tree_node_next(node)) {
        const struct event *known = g_tree_node_key(node);

        event_emit(sink, &(struct event){EVENT_OUTCOME, known->pid, known->tid, time_ns,
                                         .outcome = {known->outcome.objects, OUTCOME_CARRIED}});
    }
}
