/* The beginning and the end of each compilation. */
#include "runtime_event.bpf.h"

SEC("uprobe")
int on_compilation(void *registers)
{
    struct runtime_event_record record;

    if (read_runtime_event(&record, registers))
        send(&record, sizeof(record), 0);
    return 0;
}
