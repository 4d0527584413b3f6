#include "find_process.h"

#include "name_match.h"
#include "printable.h"
#include "runtime.h"

#include <allocbpf/error.h>
#include <unistd.h>

#define MAX_COMMAND_LINE_BYTES 120

/* An assembly's own executable has its name, less the extension. */
static char *stem_of(const char *path)
{
    char *name = g_path_get_basename(path), *extension = strrchr(name, '.');

    if (extension &&
        (!g_ascii_strcasecmp(extension, ".exe") || !g_ascii_strcasecmp(extension, ".dll")))
        *extension = '\0';
    return name;
}

/* `program` may be NULL. */
static bool is_called(pid_t pid, const char *program, const char *name)
{
    g_autofree char *executable = proc_executable_name(pid);
    /* An executable may be behind a link, and people know it by what they typed. */
    g_autofree char *typed = proc_read(pid, "cmdline", NULL);
    g_autofree char *wanted = stem_of(name);
    const char *const names[] = {program, executable, typed};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *stem = names[i] && *names[i] ? stem_of(names[i]) : NULL;

        if (stem && names_are_same(stem, wanted))
            return true;
    }
    return false;
}

bool process_has_name(struct process *process, const char *name)
{
    pid_t pid = process_pid(process);
    g_autofree char *program = runtime_program_name(process);

    return is_called(pid, program, name);
}

static void append_process(GString *list, pid_t pid)
{
    g_autofree char *command_line = proc_command_line(pid);
    g_autofree char *start = g_strndup(command_line, MAX_COMMAND_LINE_BYTES);
    g_autofree char *text = printable(start);

    g_string_append_printf(list, "%9d  %s\n", pid, text);
}

GArray *list_processes(void)
{
    g_autoptr(GDir) directory = g_dir_open("/proc", 0, NULL);
    GArray *pids = g_array_new(false, false, sizeof(pid_t));

    for (const char *entry; directory && (entry = g_dir_read_name(directory));) {
        pid_t pid = (pid_t)g_ascii_strtoll(entry, NULL, 10);

        if (pid > 0 && pid != getpid())
            g_array_append_val(pids, pid);
    }
    return pids;
}

/* Sorts those of that name by whether they are managed. Sets `denial` if it could not read one. */
static void collect(const char *name, GArray *managed, GArray *native, GError **denial)
{
    g_autoptr(GArray) pids = list_processes();

    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autofree char *assembly = proc_assembly_name(pid);
        g_autoptr(GError) problem = NULL;
        g_autoptr(Process) process =
            is_called(pid, assembly, name) ? process_open(pid, &problem) : NULL;

        if (!*denial && g_error_matches(problem, ALLOCBPF_ERROR, ERROR_DENIED))
            *denial = g_steal_pointer(&problem);
        /* sudo, a shell or an editor may have the same name among its arguments. */
        if (process && process_has_name(process, name))
            g_array_append_val(runtime_is_loaded(process) ? managed : native, pid);
    }
}

pid_t find_process(const char *name, bool must_be_managed, GError **error)
{
    g_autoptr(GArray) managed = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GArray) native = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GError) denial = NULL;

    collect(name, managed, native, &denial);

    const GArray *found = managed->len || must_be_managed ? managed : native;

    if (found->len == 1)
        return g_array_index(found, pid_t, 0);
    for (guint i = 0; i < found->len; i++)
        append_process(list, g_array_index(found, pid_t, i));
    if (found->len)
        fail(error, ERROR_FAILED, "%u processes have that name:\n%sPick one with -p PID.",
             found->len, list->str);
    else if (denial)
        g_propagate_error(error, g_steal_pointer(&denial));
    else if (strlen(name) == KEPT_NAME_BYTES)
        fail(error, ERROR_FAILED,
             "no %sprocess has that name.\n"
             "ps and top show only the %d bytes of a name that Linux keeps. Give the whole name of "
             "its executable or of its entry assembly, or use -p PID.",
             must_be_managed ? "managed " : "", KEPT_NAME_BYTES);
    else
        fail(error, ERROR_FAILED,
             "no %sprocess has that name.\n"
             "Give the name of its executable or of its entry assembly, or use -p PID.",
             must_be_managed ? "managed " : "");
    return 0;
}
