/* A core dump's headers and notes, and the memory that they lead to. */
#include "fuzz.h"
#include "process/core_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(CoreFile) core = core_file_open(file_holding(bytes, size), "/proc/self/fdinfo", NULL);
    char page[4096];

    if (!core)
        return 0;
    use_name(g_strconcat(core->command, core->arguments, NULL));
    for (guint i = 0; i < core->threads->len; i++) {
        for (size_t r = 0; r < CPU_REGISTER_COUNT; r++)
            process_read(core->process,
                         g_array_index(core->threads, struct thread_registers, i).of[r], page,
                         sizeof(page));
    }
    return 0;
}
