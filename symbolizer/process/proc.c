#include "proc.h"

#include <allocbpf/units.h>
#include <stdbool.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"
#define STAT_THREADS_FIELD 20
#define STAT_START_TIME_FIELD 22
#define STAT_STACK_START_FIELD 28

char *proc_read(pid_t pid, const char *file, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    char *contents = NULL;

    return g_file_get_contents(path, &contents, size, NULL) ? contents : NULL;
}

char *proc_link(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);

    return g_file_read_link(path, NULL);
}

char **proc_strings(pid_t pid, const char *file)
{
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    size_t size = 0;
    g_autofree char *text = proc_read(pid, file, &size); /* which adds a NUL */

    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(strings, text + at);
    return g_strv_builder_end(strings);
}

char *proc_trim_path(char *path)
{
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    return path;
}

char *proc_executable_name(pid_t pid)
{
    g_autofree char *path = proc_link(pid, "exe");

    if (path)
        return g_path_get_basename(proc_trim_path(path));

    char *comm = proc_read(pid, "comm", NULL);

    return comm ? g_strchomp(comm) : g_strdup("?");
}

char *proc_assembly_name(pid_t pid)
{
    g_auto(GStrv) arguments = proc_strings(pid, "cmdline");

    for (char **argument = arguments; *argument; argument++) {
        const char *extension = strrchr(*argument, '.');

        if (**argument != '-' && extension &&
            (!g_ascii_strcasecmp(extension, ".exe") || !g_ascii_strcasecmp(extension, ".dll")))
            return g_path_get_basename(*argument);
    }
    return NULL;
}

char *proc_variable(pid_t pid, const char *name)
{
    g_auto(GStrv) environment = proc_strings(pid, "environ");

    return g_strdup(g_environ_getenv(environment, name));
}

uint64_t proc_status_number(pid_t pid, const char *name)
{
    g_autofree char *status = proc_read(pid, "status", NULL);
    g_autofree char *key = g_strdup_printf("\n%s:", name);
    const char *at = status ? strstr(status, key) : NULL;
    uint64_t number = 0;

    if (!at)
        return 0;
    for (at += strlen(key); at[0] == '\t' && g_ascii_isdigit(at[1]);)
        number = g_ascii_strtoull(at + 1, (char **)&at, 10);
    return number;
}

struct proc_state proc_state_of(pid_t pid)
{
    g_autofree char *stat = proc_read(pid, "stat", NULL);
    const char *field = stat ? strrchr(stat, ')') : NULL; /* the end of field 2 */
    uint64_t fields[STAT_STACK_START_FIELD + 1] = {0};

    if (!field || g_str_has_prefix(field, ") Z"))
        return (struct proc_state){.age_ns = UINT64_MAX};
    for (size_t i = 3; i < G_N_ELEMENTS(fields) && (field = strchr(field + 1, ' ')); i++)
        fields[i] = g_ascii_strtoull(field, NULL, 10);

    uint64_t ticks = fields[STAT_START_TIME_FIELD];

    return (struct proc_state){ticks,
                               clock_ns(CLOCK_BOOTTIME) - ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)),
                               fields[STAT_STACK_START_FIELD], fields[STAT_THREADS_FIELD]};
}

uint64_t proc_age_ns(pid_t pid)
{
    return proc_state_of(pid).age_ns;
}

uint64_t proc_start_ticks(pid_t pid)
{
    return proc_state_of(pid).start_ticks;
}

GArray *proc_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    GArray *tids = g_array_new(false, false, sizeof(pid_t));

    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);

        g_array_append_val(tids, tid);
    }
    return tids;
}

uint64_t proc_stack_start(pid_t pid)
{
    return proc_state_of(pid).stack_start;
}

char *proc_command_line(pid_t pid)
{
    g_auto(GStrv) arguments = proc_strings(pid, "cmdline");

    return g_strjoinv(" ", arguments);
}

pid_t proc_process_of(pid_t tid)
{
    return (pid_t)proc_status_number(tid, "Tgid");
}

uint64_t proc_available_bytes(void)
{
    static const char label[] = "MemAvailable:";
    g_autofree char *text = NULL;
    const char *line =
        g_file_get_contents("/proc/meminfo", &text, NULL, NULL) ? strstr(text, label) : NULL;

    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) * KIB : UINT64_MAX;
}
