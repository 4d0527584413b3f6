#include "trap_cost.h"

#include <allocbpf/units.h>
#include <unistd.h>

#define USUAL_TRAP_NS 750
#define BATCHES 8
#define TRAPS_IN_A_BATCH 16

/* The quickest batch was not interrupted. */
static double time_calls_ns(void)
{
    uint64_t least_ns = UINT64_MAX;

    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start_ns = now_ns();

        for (int i = 0; i < TRAPS_IN_A_BATCH; i++)
            probed_function();

        uint64_t batch_ns = now_ns() - start_ns;

        least_ns = MIN(least_ns, batch_ns);
    }
    return (double)least_ns / TRAPS_IN_A_BATCH;
}

double trap_cost_measure_ns(struct uprobes *uprobes, struct probe_set_options options)
{
    g_autoptr(Process) self = process_open(getpid(), NULL);
    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(struct probe));
    struct probe probe = {.module =
                              self ? process_module_at(self, (uintptr_t)probed_function) : NULL};

    if (!probe.module ||
        !elf_image_offset_of(probe.module->image, (uintptr_t)probed_function - probe.module->bias,
                             &probe.file_offset))
        return USUAL_TRAP_NS;
    g_array_append_val(probes, probe);
    options.pid = getpid();
    options.probes = probes;
    options.process = NULL;
    options.roles = 1U << probe.point.role;

    struct probe_set *set = probe_set_new(uprobes, &options);
    double trap_ns = probe_set_arm(set, 0, NULL) ? time_calls_ns() : USUAL_TRAP_NS;

    probe_set_free(set);
    return trap_ns;
}
