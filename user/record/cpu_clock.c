#include "cpu_clock.h"

#include <allocbpf/units.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static void close_link(void *link)
{
    bpf_link__destroy(link);
}

static int start_on(int cpu, struct cpu_clocks *clocks, struct bpf_program *program, uint64_t hz)
{
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(clock),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_S / hz,
        .disabled = 1,
        .exclude_idle = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    struct bpf_link *link = fd < 0 ? NULL : bpf_program__attach_perf_event(program, fd);
    int cause = errno;

    if (link) {
        g_ptr_array_add(clocks->links, link);
        g_array_append_val(clocks->fds, fd);
    } else if (fd >= 0) {
        close(fd);
    }
    return link || cause == ENODEV ? 0 : cause; /* a CPU that is offline */
}

int cpu_clocks_start(struct cpu_clocks *clocks, struct bpf_program *program, uint64_t hz)
{
    int cause = 0;

    *clocks = (struct cpu_clocks){g_ptr_array_new_with_free_func(close_link),
                                  g_array_new(false, false, sizeof(int))};
    for (int cpu = 0; cpu < libbpf_num_possible_cpus() && !cause; cpu++)
        cause = start_on(cpu, clocks, program, hz);
    return cause;
}

void cpu_clocks_clear(struct cpu_clocks *clocks)
{
    g_clear_pointer(&clocks->links, g_ptr_array_unref);
    g_clear_pointer(&clocks->fds, g_array_unref);
}
