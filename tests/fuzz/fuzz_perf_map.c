/* A perf map that grows in two steps, and each runtime's spelling of its names. */
#include "coreclr/perf_names.h"
#include "fuzz.h"
#include "mono/mono_names.h"
#include "perf_map.h"

static void look_up_each_line(const struct perf_map *map, const uint8_t *bytes, size_t size)
{
    g_autofree char *text = g_strndup((const char *)bytes, size);
    enum symbol_kind kind;

    for (char *rest = text; rest;) {
        const char *name = perf_map_name_at(map, g_ascii_strtoull(strsep(&rest, "\n"), NULL, 16));

        if (!name)
            continue;
        use_name(coreclr_respell(name, &kind));
        use_name(mono_respell(name, &kind));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int fd = file_holding(bytes, size / 2);
    g_autoptr(PerfMap) map = perf_map_new(fd);

    perf_map_refresh(map);
    append(fd, bytes + size / 2, size - size / 2);
    perf_map_refresh(map);
    look_up_each_line(map, bytes, size);
    return 0;
}
