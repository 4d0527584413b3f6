/* Takes every hardware watchpoint of a process's first thread, until its input ends:
 * watchpoints PID */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr watchpoint = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(watchpoint),
        .exclude_kernel = 1,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = 4096,
        .bp_len = HW_BREAKPOINT_LEN_8,
    };
    int taken = 0;

    while (argc == 2 &&
           syscall(SYS_perf_event_open, &watchpoint, strtol(argv[1], NULL, 10), -1, -1, 0) >= 0)
        taken++;
    printf("%d\n", taken);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
