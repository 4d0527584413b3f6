/* The dynamic loader of a launched process has mapped more libraries, and one may be a runtime.
 * SIGURG halts a thread for its tracer, the recorder, and is ignored if the tracer has died. */
#include "probe.bpf.h"

#define SIGURG 23

SEC("uprobe")
int on_libraries_changed(void *registers)
{
    (void)registers;
    bpf_send_signal_thread(SIGURG);
    return 0;
}
