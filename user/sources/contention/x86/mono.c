/* Where Mono waits for a monitor. */
#include "contention/monitor_probes.h"
#include "mono/x86/guards.h"

#include <allocbpf/error.h>

#define OBJECT_LOCK_WORD 8

static struct probe_argument field_of(struct probe_argument object, int16_t offset)
{
    if (object.loads++)
        object.field = offset;
    else
        object.offset += offset;
    return object;
}

/* By now an object's lock word points at a monitor. */
static bool add_probes(const struct runtime_code *code, const char *event, uint32_t role,
                       GError **error)
{
    g_autoptr(GArray) guards = mono_guards_of(code, event);
    guint before = code->runtime->probes->len;

    for (guint i = 0; i < guards->len; i++) {
        const struct guard *guard = &g_array_index(guards, struct guard, i);
        struct probe_argument object;

        if (!runtime_argument_of(guard->arguments[0], code->module, &object) &&
            role == PROBE_WAIT_BEGIN)
            continue;

        const struct probe_point point = {role, .type = field_of(object, 0),
                                          .subject = field_of(object, OBJECT_LOCK_WORD),
                                          .context = probe_constant(0)};

        if (!runtime_add_probe(code->runtime, code->module, guard->branch, &point, error))
            return false;
    }
    return code->runtime->probes->len > before ||
           fail(error, ERROR_FAILED, "the place where it waits for a monitor was not found");
}

bool monitor_find_in_mono(const struct runtime_code *code, GError **error)
{
    return add_probes(code, "monitor_contention", PROBE_WAIT_BEGIN, error) &&
           add_probes(code, "monitor_acquired", PROBE_WAIT_END, error) &&
           add_probes(code, "monitor_failed", PROBE_WAIT_END, error);
}
