/* The marker library's part for Window.cs. It is apart since a file's probes all have semaphores,
 * or none. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): it is sdt.h's */

#include <allocbpf/marker.h>
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short

/* The kernel raises each while its probe is armed. */
SEMAPHORE allocbpf_window_mark_semaphore;
SEMAPHORE allocbpf_window_switch_semaphore;

uint64_t allocbpf_window_new_activity(void)
{
    static uint64_t last;

    return allocbpf_window_switch_semaphore ? __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED) : 0;
}

void allocbpf_window_switch(uint64_t activity)
{
    STAP_PROBE1(allocbpf, window_switch, activity);
}

void allocbpf_window_mark(int is_beginning, int64_t id, const char *name, uint64_t activity)
{
    STAP_PROBE4(allocbpf, window_mark, is_beginning, id, name, activity);
}
