/* Every hit of a USDT probe, as an allocation. */
#include "registry.h"
#include "usdt_probes.h"
#include "usdt_records.h"

#include <allocbpf/error.h>
#include <usdt.skel.h>

struct usdt_state {
    struct source_state base;
    GHashTable *sums; /* a set of EVENT_ALLOCs since the last flush, by thread, type and stack */
};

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

static void release(void *state)
{
    g_hash_table_unref(((struct usdt_state *)state)->sums);
}

static bool check_process(const struct record_config *config, struct process *process,
                          GError **error)
{
    const struct usdt_probe *probe = &config->usdt;
    g_autoptr(GPtrArray) modules = modules_with_usdt(process, probe);

    return modules->len || fail(error, ERROR_NO_RUNTIME,
                                "no file that it has loaded has the USDT probe %s:%s.\n"
                                "List a file's probes with: readelf --notes FILE",
                                probe->provider, probe->name);
}

static bool arm(void *pointer, GError **error)
{
    struct usdt_state *state = pointer;
    struct usdt_bpf *program = state->base.source->program;
    const struct usdt_arming arming = {&state->base, program->progs.on_hit,
                                       &state->base.context->config->usdt};
    g_autoptr(GPtrArray) modules = modules_with_usdt(state->base.target->process, arming.probe);

    state->sums = g_hash_table_new_full(hash_sum, sums_equal, g_free, NULL);
    program->bss->arguments = arming.probe->arguments;
    for (guint i = 0; i < modules->len; i++) {
        if (!usdt_arm(&arming, modules->pdata[i], error))
            return false;
    }
    return true;
}

static char *type_of(const struct usdt_state *state, const struct usdt_object *object)
{
    const struct usdt_probe *probe = &state->base.context->config->usdt;
    const struct usdt_arguments *arguments = &probe->arguments;

    if (arguments->type == NO_ARGUMENT)
        return g_strconcat(probe->provider, ":", probe->name, NULL);

    /* BPF cannot bring in a page, and a program need never touch the constant that it passes. */
    g_autofree char *late = arguments->type_length == NO_ARGUMENT
                                ? process_string(state->base.target->process, object->unread_type)
                                : NULL;

    return g_strndup(late ? late : object->type, USDT_TYPE_BYTES - 1);
}

static void add(struct usdt_state *state, const struct usdt_object *object,
                struct event_alloc alloc, uint64_t time_ns)
{
    g_autofree char *type = type_of(state, object);
    struct event key = {EVENT_ALLOC, state->base.pid, object->tid, .alloc.stack = alloc.stack};

    key.alloc.type = catalog_intern(state->base.catalog, ID_TYPE, *type ? type : NAME_UNKNOWN);

    struct event *sum = g_hash_table_lookup(state->sums, &key);

    if (!sum) {
        sum = g_memdup2(&key, sizeof(key));
        g_hash_table_add(state->sums, sum);
    }
    sum->time_ns = time_ns;
    sum->alloc.bytes += alloc.bytes;
    sum->alloc.count += alloc.count;
    sum->alloc.samples += alloc.samples;
}

static void consume(void *pointer, const struct record_header *header)
{
    struct usdt_state *state = pointer;
    const struct usdt_record *record = (const struct usdt_record *)header;

    if (header->kind != RECORD_USDT)
        return;
    if (target_find_runtime(state->base.target))
        registry_announce(state->base.context->registry, state->base.target, header->time_ns,
                          false);

    struct stack_sample stack = stack_sample_of(header, record->registers);

    add(state, &record->object,
        (struct event_alloc){0, stacks_to_leaf(state->base.stacks, &stack, NULL),
                             record->size_bytes, 1, 1},
        header->time_ns);
}

static void take_overflow(void *pointer, const void *object, const struct overflow_total *total)
{
    struct usdt_state *state = pointer;

    add(state, object,
        (struct event_alloc){0, stacks_unknown(state->base.catalog), total->weighted_bytes,
                             total->weight},
        now_ns());
}

static void flush(void *pointer, bool is_last G_GNUC_UNUSED)
{
    struct usdt_state *state = pointer;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, state->sums);
    for (struct event *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);)
        event_emit(state->base.sink, sum);
    g_hash_table_remove_all(state->sums);
}

const struct source_ops usdt_source = {
    .modes = MODE_USDT,
    .open = open_program,
    .check_process = check_process,
    .state_bytes = sizeof(struct usdt_state),
    .arm = arm,
    .consume = consume,
    .take_overflow = take_overflow,
    .flush = flush,
    .release = release,
};
