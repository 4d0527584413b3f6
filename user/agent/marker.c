#include <allocbpf/marker.h>
#include <sys/sdt.h>

void allocbpf_window_begin(int64_t id)
{
    STAP_PROBE1(allocbpf, window_begin, id);
}

void allocbpf_window_end(void)
{
    STAP_PROBE(allocbpf, window_end);
}
