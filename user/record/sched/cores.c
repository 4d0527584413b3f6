#include "cores.h"

#include <allocbpf/units.h>
#include <unistd.h>

#define IDLE_FIELD 3 /* and the next, which is idle with I/O under way */

/* From what follows "cpuN". It is never 0. */
static uint64_t idle_ns_in(char *fields)
{
    uint64_t ticks = 0;

    for (int field = 0; field <= IDLE_FIELD + 1; field++) {
        uint64_t number = g_ascii_strtoull(fields, &fields, 10);

        ticks += field >= IDLE_FIELD ? number : 0;
    }
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) + 1;
}

void cores_read(struct cores *cores, struct event_sink sink)
{
    g_autofree char *text = NULL;
    uint64_t time_ns = now_ns(), length_ns = time_ns - cores->read_ns;

    if (!cores->idle_ns)
        cores->idle_ns = g_array_new(false, true, sizeof(uint64_t));
    g_file_get_contents("/proc/stat", &text, NULL, NULL);
    for (char *line = text; line && (line = strstr(line, "\ncpu"));) {
        guint cpu =
            (guint)at_most(g_ascii_strtoull(line + strlen("\ncpu"), &line, 10), MAX_CORES - 1);

        g_array_set_size(cores->idle_ns, MAX(cores->idle_ns->len, cpu + 1));

        uint64_t *counted = &g_array_index(cores->idle_ns, uint64_t, cpu), total = idle_ns_in(line);
        uint64_t idle_ns = MIN(total - MIN(*counted, total), length_ns);

        if (*counted)
            event_emit(sink, &(struct event){EVENT_SPAN, .time_ns = cores->read_ns,
                                             .span = {SPAN_CORE, cpu, .ns = length_ns,
                                                      .busy_ns = length_ns - idle_ns}});
        /* The count moves in steps, so what does not fit waits for the next reading. */
        *counted = *counted ? *counted + idle_ns : total;
    }
    cores->read_ns = time_ns;
}

void cores_clear(struct cores *cores)
{
    g_clear_pointer(&cores->idle_ns, g_array_unref);
}
