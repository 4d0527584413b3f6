#include "source.h"

#include "printable.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

struct probe_set_options source_probes(struct bpf_object *object, const struct target *target,
                                       unsigned roles)
{
    return (struct probe_set_options){object,        target->pid,
                                      target->index, target->runtime->probes,
                                      roles,         .process = target->process};
}

struct probe_set *source_arm(const struct source_context *context, struct bpf_object *object,
                             const struct target *target, unsigned roles, GError **error)
{
    struct probe_set_options options = source_probes(object, target, roles);

    return probe_set_new_armed(context->uprobes, &options, error);
}

bool source_arm_tracepoint(struct bpf_program *program, struct bpf_link **link, GError **error)
{
    *link = *link ? *link : bpf_program__attach_trace(program);
    return *link || fail(error, ERROR_FAILED,
                         "the tracepoint %s cannot be armed: %s.\nSet ALLOCBPF_DEBUG=1 for "
                         "libbpf's own account.",
                         bpf_program__section_name(program), g_strerror(errno));
}

uint32_t source_type_id(struct catalog *catalog, struct type_info *type)
{
    if (!type)
        return catalog_intern(catalog, NAME_OF_TYPE, NAME_UNKNOWN);
    if (!type->tag)
        type->tag = catalog_intern(catalog, NAME_OF_TYPE, type->name);
    return type->tag;
}

static void warn(const struct source_context *context, const struct target *target,
                 enum event_kind kind, const char *text)
{
    if (!text)
        return;

    g_autofree char *warning = g_strdup_printf("%s (PID %d): %s", target->name, target->pid, text);

    event_emit(context->sink, &(struct event){kind, .time_ns = now_ns(), .warning = warning});
}

void source_warn(const struct source_context *context, const struct target *target,
                 const char *text)
{
    warn(context, target, EVENT_WARNING, text);
}

void source_warn_of_gap(const struct source_context *context, const struct target *target,
                        const char *text)
{
    warn(context, target, EVENT_GAP, text);
}

void source_announce(const struct source_context *context, const struct target *target,
                     uint64_t time_ns)
{
    event_emit(
        context->sink,
        &(struct event){EVENT_PROCESS, (uint32_t)target->pid, .time_ns = time_ns,
                        .process = {target->name, target_runtime_name(target), target->identity}});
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
