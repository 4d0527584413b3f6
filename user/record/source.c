#include "source.h"

#include "printable.h"

#include <allocbpf/units.h>
#include <bpf/bpf.h>

bool source_for_alloc(const struct modes *modes)
{
    return modes->alloc;
}

struct probe_set *source_probes(const struct source_context *context, struct bpf_object *object,
                                const struct target *target, unsigned roles)
{
    struct probe_set_options options = {
        .object = object,
        .pid = target->pid,
        .target = target->index,
        .probes = target->runtime->probes,
        .roles = roles,
    };

    return probe_set_new(context->uprobes, &options);
}

struct probe_set *source_arm(const struct source_context *context, struct bpf_object *object,
                             const struct target *target, unsigned roles, GError **error)
{
    struct probe_set *probes = source_probes(context, object, target, roles);

    if (probe_set_arm(probes, 0, error))
        return probes;
    probe_set_free(probes);
    return NULL;
}

void source_warn(const struct source_context *context, const struct target *target,
                 const char *text)
{
    if (!text)
        return;

    g_autofree char *warning = g_strdup_printf("%s (PID %d): %s", target->name, target->pid, text);

    event_emit(context->sink,
               &(struct event){EVENT_WARNING, .time_ns = now_ns(), .warning = warning});
}

void source_announce(const struct source_context *context, const struct target *target,
                     uint64_t time_ns)
{
    event_emit(context->sink,
               &(struct event){EVENT_PROCESS, (uint32_t)target->pid, .time_ns = time_ns,
                               .process = {target->name, target_runtime_name(target)}});
}

void source_name_thread(const struct source_context *context, uint32_t pid, uint32_t tid,
                        const char *name)
{
    g_autofree char *text = printable(name);

    event_emit(context->sink, &(struct event){EVENT_THREAD_NAME, pid, tid, .name.text = text});
}

void source_warn_of_names(const struct source_context *context, const struct target *target)
{
    source_warn(context, target, target->runtime_problem);
    source_warn(context, target, symbolizer_perf_map_problem(target->symbolizer));
}

void source_take_unsent(int map_fd, size_t key_bytes, unsent_taker *take, void *watch)
{
    g_autoptr(GByteArray) keys = g_byte_array_new();
    g_autofree uint8_t *key = g_malloc(key_bytes);
    struct unsent_sum sum;

    for (int i = 0; i < MAX_UNSENT_TYPES && !bpf_map_get_next_key(map_fd, i ? key : NULL, key);
         i++) {
        if (take(watch, key, NULL))
            g_byte_array_append(keys, key, (guint)key_bytes);
    }
    for (size_t at = 0; at < keys->len; at += key_bytes) {
        if (!bpf_map_lookup_and_delete_elem(map_fd, keys->data + at, &sum) && sum.weight)
            take(watch, keys->data + at, &sum);
    }
}
