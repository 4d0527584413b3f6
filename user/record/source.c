#include "source.h"

#include "word_keys.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#define MAX_THREADS 16384 /* nothing tells us that one has ended */

/* Every skeleton that bpftool makes begins with this. */
static struct bpf_object_skeleton *skeleton_of(const struct source *source)
{
    return source->program ? *(struct bpf_object_skeleton **)source->program : NULL;
}

struct source *source_new(const struct source_ops *ops, const struct source_context *context,
                          const GPtrArray *earlier, GError **error)
{
    struct source *source = g_new0(struct source, 1);

    *source = (struct source){ops, context, earlier->len, ops->open ? ops->open() : NULL,
                              .shared = g_malloc0(ops->shared_bytes)};
    source->object = source->program ? *skeleton_of(source)->obj : NULL;
    for (guint i = 0; i < earlier->len; i++) {
        if (((const struct source *)earlier->pdata[i])->ops == ops->uses)
            source->used = earlier->pdata[i];
    }
    if (ops->setup && (source->program || !ops->open))
        ops->setup(source);
    if (!ops->open || uprobes_load(context->uprobes, skeleton_of(source), source->number, error))
        return source;
    source_free(source);
    return NULL;
}

void source_free(struct source *source)
{
    if (source->ops->clear)
        source->ops->clear(source);
    if (source->program)
        bpf_object__destroy_skeleton(skeleton_of(source));
    free(source->program);
    g_free(source->shared);
    g_free(source);
}

struct source_state *source_state_new(struct source *source, struct target *target,
                                      const GPtrArray *peers, GError **error)
{
    const struct source_ops *ops = source->ops;
    const struct source_context *context = source->context;
    struct source_state *state = g_malloc0(MAX(ops->state_bytes, sizeof(*state)));

    *state = (struct source_state){
        source, context, target, peers, context->config->modes, context->sink, context->catalog};
    if (target) {
        state->pid = (uint32_t)target->pid;
        state->catalog = target->catalog;
        state->runtime = target->runtime;
        state->stacks = target->stacks;
    }
    state->links = uprobe_links_new();
    state->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (ops->arm ? ops->arm(state, error) : !target || source_arm(state, NULL, ALL_ROLES, error))
        return state;
    source_state_free(state);
    return NULL;
}

void source_state_take_overflow(struct source_state *state)
{
    if (!state->source->ops->take_overflow)
        return;

    const struct bpf_map *map = bpf_object__find_map_by_name(state->source->object, "overflow");
    guint key_bytes = bpf_map__key_size(map);
    g_autoptr(GByteArray) keys = g_byte_array_new();
    g_autofree uint16_t *key = g_malloc(key_bytes); /* it begins with the target */
    struct overflow_total total;

    for (int i = 0;
         i < MAX_OVERFLOW_TOTALS && !bpf_map_get_next_key(bpf_map__fd(map), i ? key : NULL, key);
         i++) {
        if (*key == state->target->index)
            g_byte_array_append(keys, (const uint8_t *)key, key_bytes);
    }
    for (size_t at = 0; at < keys->len; at += key_bytes) {
        if (!bpf_map_lookup_and_delete_elem(bpf_map__fd(map), keys->data + at, &total) &&
            total.weight)
            state->source->ops->take_overflow(state, keys->data + at, &total);
    }
}

void source_state_flush(struct source_state *state, bool is_last, struct event_progress *progress)
{
    state->progress = progress;
    if (state->source->ops->flush)
        state->source->ops->flush(state, is_last);
    state->progress = NULL;
}

void source_state_disarm(struct source_state *state)
{
    if (state->source->ops->disarm)
        state->source->ops->disarm(state);
    g_clear_pointer(&state->probes, probe_set_free);
    g_ptr_array_set_size(state->links, 0);
}

void source_state_free(struct source_state *state)
{
    if (state->source->ops->release)
        state->source->ops->release(state);
    probe_set_free(state->probes);
    g_ptr_array_unref(state->links);
    g_hash_table_unref(state->threads);
    g_free(state);
}

struct probe_set_options source_probes(const struct source_state *state,
                                       struct bpf_program *program, unsigned roles)
{
    return (struct probe_set_options){
        .object = state->source->object,
        .pid = state->target->pid,
        .target = state->target->index,
        .probes = state->runtime->probes,
        .roles = roles,
        .finders = state->source->ops->finders,
        .program = program,
        .process = state->target->process,
    };
}

bool source_arm(struct source_state *state, struct bpf_program *program, unsigned roles,
                GError **error)
{
    struct probe_set_options options = source_probes(state, program, roles);

    state->probes = probe_set_new_armed(state->context->uprobes, &options, error);
    return state->probes != NULL;
}

bool source_arm_tracepoint(struct bpf_program *program, struct bpf_link **link, GError **error)
{
    *link = *link ? *link : bpf_program__attach_trace(program);
    return *link || fail(error, ERROR_FAILED,
                         "the tracepoint %s cannot be armed: %s.\nSet ALLOCBPF_DEBUG=1 for "
                         "libbpf's own account.",
                         bpf_program__section_name(program), g_strerror(errno));
}

void *source_peer(const struct source_state *state, const struct source_ops *ops)
{
    for (guint i = 0; i < state->peers->len; i++) {
        struct source_state *peer = state->peers->pdata[i];

        if (peer->source->ops == ops)
            return peer;
    }
    return NULL;
}

void *source_thread(struct source_state *state, uint32_t tid, size_t size)
{
    if (g_hash_table_size(state->threads) > MAX_THREADS)
        g_hash_table_remove_all(state->threads);
    return find_or_add_word(state->threads, tid, size);
}

struct event source_event(const struct source_state *state, enum event_kind kind,
                          const struct record_header *record)
{
    return (struct event){kind, state->pid, record->tid, record->time_ns};
}

uint32_t source_type_id(struct catalog *catalog, struct type_info *type)
{
    if (!type)
        return catalog_intern(catalog, ID_TYPE, NAME_UNKNOWN);
    if (!type->tag)
        type->tag = catalog_intern(catalog, ID_TYPE, type->name);
    return type->tag;
}

uint32_t source_type_at(const struct source_state *state, uint64_t handle)
{
    return source_type_id(state->catalog, symbolizer_type(state->target->symbolizer, handle));
}

void source_note(const struct source_context *context, const struct target *target,
                 enum event_kind kind, const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(NULL);
    va_list arguments;

    if (target)
        g_string_printf(text, "%s (PID %d): ", target->name, target->pid);
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    event_emit(context->sink, &(struct event){kind, .time_ns = now_ns(), .warning = text->str});
}
