#include "notices.h"

#define MAX_THREADS 16384 /* nothing tells us that one has ended */

SOURCE_PROGRAM(notice_bpf)

void *notices_open(struct bpf_object_skeleton **skeleton)
{
    return open_program(skeleton);
}

void notices_close(void *program)
{
    close_program(program);
}

void *notices_arm(const struct source_context *context, void *program, const struct target *target,
                  unsigned roles, size_t size, GError **error)
{
    struct probe_set *probes =
        source_arm(context, ((struct notice_bpf *)program)->obj, target, roles, error);
    struct notice_watch *watch = probes ? g_malloc0(size) : NULL;

    if (watch)
        *watch = (struct notice_watch){context,
                                       program,
                                       target,
                                       probes,
                                       stacks_new(target->symbolizer, context->catalog),
                                       g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return watch;
}

void notices_flush(void *watch, bool is_last, struct event_progress *progress)
{
    (void)progress;
    stacks_name_late(((struct notice_watch *)watch)->stacks, is_last);
}

void notices_disarm(void *pointer)
{
    struct notice_watch *watch = pointer;

    g_clear_pointer(&watch->probes, probe_set_free);
}

void notices_release(void *pointer)
{
    struct notice_watch *watch = pointer;

    g_hash_table_unref(watch->threads);
    stacks_free(watch->stacks);
    g_free(watch);
}

void *notices_thread(struct notice_watch *watch, uint32_t tid, size_t size)
{
    void *thread = g_hash_table_lookup(watch->threads, GUINT_TO_POINTER(tid));

    if (thread)
        return thread;
    if (g_hash_table_size(watch->threads) >= MAX_THREADS)
        g_hash_table_remove_all(watch->threads);
    g_hash_table_insert(watch->threads, GUINT_TO_POINTER(tid), thread = g_malloc0(size));
    return thread;
}

struct event notices_event(const struct notice_watch *watch, enum event_kind kind,
                           const struct record_header *record)
{
    return (struct event){kind, (uint32_t)watch->target->pid, record->tid, record->time_ns};
}
