#include "memory_room.h"

#include "proc.h"

#include <allocbpf/units.h>
#include <stdbool.h>

#define CGROUPS "/sys/fs/cgroup"

/* The number after `label` in a file, or `otherwise`. */
static uint64_t number_in(const char *directory, const char *name, const char *label,
                          uint64_t otherwise)
{
    g_autofree char *path = g_build_filename(directory, name, NULL), *text = NULL;
    char *start = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL,
         *end = NULL;
    uint64_t number = start ? g_ascii_strtoull(start + strlen(label), &end, 10) : 0;

    return start && end > start + strlen(label) ? number : otherwise;
}

/* The kernel can take back files' idle pages. */
static uint64_t room_in(const char *group, bool is_unified)
{
    uint64_t most =
        number_in(group, is_unified ? "memory.max" : "memory.limit_in_bytes", "", UINT64_MAX);
    uint64_t used =
        number_in(group, is_unified ? "memory.current" : "memory.usage_in_bytes", "", 0);

    used -= at_most(used, number_in(group, "memory.stat", "\ninactive_file ", 0));
    return most - MIN(used, most);
}

/* A line is ID:CONTROLLERS:PATH. Every group on the way up has its own limit. */
static uint64_t room_by_line(const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, ":", 3);
    uint64_t room = UINT64_MAX;

    if (g_strv_length(fields) != 3 || (*fields[1] && strcmp(fields[1], "memory") != 0))
        return room;

    g_autofree char *group = g_build_filename(CGROUPS, fields[1], fields[2], NULL);

    for (; strlen(group) >= strlen(CGROUPS); *strrchr(group, '/') = '\0')
        room = at_most(room, room_in(group, !*fields[1]));
    return room;
}

uint64_t memory_room_of(pid_t pid)
{
    g_autofree char *text = proc_read(pid, "cgroup", NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    uint64_t room = number_in("/proc", "meminfo", "MemAvailable:", UINT32_MAX) << 10;

    for (char **line = lines; *line; line++)
        room = at_most(room, room_by_line(*line));
    return room;
}
