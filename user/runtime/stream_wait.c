#include "stream_wait.h"

#include "process/proc.h"

#include <allocbpf/units.h>
#include <poll.h>

/* Polls are counted, since after a pause of the whole machine the clock would not tell how long the
 * process has had to speak. */
#define POLL_MS 100
#define POLLS_WITHOUT_CPU 30 /* as in a frozen cgroup, or under a debugger */

bool process_is_stopped(pid_t pid)
{
    g_autofree char *status = proc_read(pid, "status", NULL);

    return status && strstr(status, "\nState:\tT");
}

static uint64_t cpu_ns_of(pid_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}

bool stream_wait(int fd, pid_t pid, uint64_t end_ns, const atomic_bool *is_stopping)
{
    uint64_t cpu_ns = 0;

    for (unsigned idle_polls = 0; now_ns() < end_ns;) {
        if (poll(&(struct pollfd){fd, POLLIN}, 1, POLL_MS) > 0)
            return true;

        uint64_t last_cpu_ns = cpu_ns;

        cpu_ns = cpu_ns_of(pid);
        idle_polls = cpu_ns == last_cpu_ns ? idle_polls + 1 : 0;
        if (process_is_stopped(pid) || idle_polls >= POLLS_WITHOUT_CPU ||
            (is_stopping && *is_stopping))
            break;
    }
    return false;
}
