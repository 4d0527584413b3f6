/* Every hit of a USDT probe, as an allocation. */
#include "source.h"
#include "stacks.h"
#include "usdt.h"

#include <allocbpf/units.h>
#include <usdt.skel.h>

struct usdt_watch {
    const struct source_context *context;
    struct usdt_bpf *program;
    struct target *target;
    struct stacks *stacks;
    GPtrArray *links;
    GHashTable *sums; /* a set of EVENT_ALLOCs since the last flush, by thread, type and stack */
    char *probe_name;
};

static bool is_wanted(const struct record_config *config)
{
    return config->modes & MODE_USDT;
}

SOURCE_PROGRAM(usdt_bpf)

static guint hash_sum(const void *key)
{
    const struct event *event = key;

    return event->alloc.stack * 0x9e3779b1U + event->alloc.type * 31 + event->tid;
}

static gboolean sums_equal(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return a->tid == b->tid && a->alloc.type == b->alloc.type && a->alloc.stack == b->alloc.stack;
}

static void release(void *pointer)
{
    struct usdt_watch *watch = pointer;

    g_ptr_array_unref(watch->links);
    g_hash_table_unref(watch->sums);
    stacks_free(watch->stacks);
    g_free(watch->probe_name);
    g_free(watch);
}

static void *arm(const struct source_context *context, void *program, struct target *target,
                 GError **error)
{
    const struct usdt_probe *probe = &context->config->usdt;
    g_autoptr(GPtrArray) modules = modules_with_usdt(target->process, probe);
    struct usdt_watch *watch = g_new0(struct usdt_watch, 1);

    *watch = (struct usdt_watch){context, program, target,
                                 stacks_new(target->symbolizer, context->catalog)};
    watch->links = uprobe_links_new();
    watch->sums = g_hash_table_new_full(hash_sum, sums_equal, g_free, NULL);
    watch->probe_name = g_strconcat(probe->provider, ":", probe->name, NULL);
    watch->program->bss->arguments = probe->arguments;

    const struct usdt_arming arming = {
        context->uprobes, target, watch->program->obj, watch->program->progs.on_hit, probe,
        watch->links};

    for (guint i = 0; i < modules->len; i++) {
        if (!usdt_arm(&arming, modules->pdata[i], error)) {
            release(watch);
            return NULL;
        }
    }
    return watch;
}

static char *type_of(const struct usdt_watch *watch, const struct usdt_object *object)
{
    const struct usdt_arguments *arguments = &watch->context->config->usdt.arguments;

    if (arguments->type == NO_ARGUMENT)
        return g_strdup(watch->probe_name);

    /* BPF cannot bring in a page, and a program need never touch the constant that it passes. */
    g_autofree char *late = arguments->type_length == NO_ARGUMENT
                                ? process_string(watch->target->process, object->unread_type)
                                : NULL;

    return g_strndup(late ? late : object->type, USDT_TYPE_BYTES - 1);
}

static void add(struct usdt_watch *watch, const struct usdt_object *object,
                struct event_alloc alloc, uint64_t time_ns)
{
    g_autofree char *type = type_of(watch, object);
    struct event key = {EVENT_ALLOC, (uint32_t)watch->target->pid, object->tid,
                        .alloc.stack = alloc.stack};

    key.alloc.type =
        catalog_intern(watch->context->catalog, NAME_OF_TYPE, *type ? type : NAME_UNKNOWN);

    struct event *sum = g_hash_table_lookup(watch->sums, &key);

    if (!sum) {
        sum = g_memdup2(&key, sizeof(key));
        g_hash_table_add(watch->sums, sum);
    }
    sum->time_ns = time_ns;
    sum->alloc.bytes += alloc.bytes;
    sum->alloc.count += alloc.count;
    sum->alloc.samples += alloc.samples;
}

static void consume(void *pointer, const struct record_header *header)
{
    struct usdt_watch *watch = pointer;
    const struct usdt_record *record = (const struct usdt_record *)header;

    if (header->kind != RECORD_USDT)
        return;
    if (target_find_runtime(watch->target))
        source_announce(watch->context, watch->target, header->time_ns);

    struct stack_sample stack = stack_sample_of(header, record->pc, record->sp, record->bp);

    add(watch, &record->object,
        (struct event_alloc){0, stacks_to_leaf(watch->stacks, &stack), record->size_bytes, 1, 1},
        header->time_ns);
}

static bool take_unsent(void *pointer, const void *key, const struct unsent_sum *sum)
{
    struct usdt_watch *watch = pointer;
    const struct usdt_object *object = key;

    if (sum)
        add(watch, object,
            (struct event_alloc){0, stacks_unknown(watch->context->catalog), sum->weighted_bytes,
                                 sum->weight},
            now_ns());
    return object->target == watch->target->index;
}

static void take_sums(void *pointer)
{
    struct usdt_watch *watch = pointer;

    source_take_unsent(bpf_map__fd(watch->program->maps.unsent), sizeof(struct usdt_object),
                       take_unsent, watch);
}

static void flush(void *pointer, bool is_last, struct event_progress *progress)
{
    struct usdt_watch *watch = pointer;
    GHashTableIter iterator;

    (void)progress;
    g_hash_table_iter_init(&iterator, watch->sums);
    for (struct event *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);)
        event_emit(watch->context->sink, sum);
    g_hash_table_remove_all(watch->sums);
    stacks_name_late(watch->stacks, is_last);
}

static void disarm(void *watch)
{
    g_ptr_array_set_size(((struct usdt_watch *)watch)->links, 0);
}

const struct source_ops usdt_source = {
    .is_wanted = is_wanted,
    .open = open_program,
    .close = close_program,
    .arm = arm,
    .consume = consume,
    .take_sums = take_sums,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
