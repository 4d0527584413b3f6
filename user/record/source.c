#include "source.h"

#include <allocbpf/units.h>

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
