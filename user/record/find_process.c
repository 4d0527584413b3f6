#include "find_process.h"

#include "printable.h"
#include "runtime.h"

#include <allocbpf/error.h>
#include <unistd.h>

#define MAX_COMMAND_LINE_BYTES 120

static bool is_same_name(const char *a, const char *b)
{
    if (!g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return !strcmp(a, b);

    g_autofree char *folded_a = g_utf8_casefold(a, -1), *folded_b = g_utf8_casefold(b, -1);

    return !strcmp(folded_a, folded_b);
}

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

        if (stem && is_same_name(stem, wanted))
            return true;
    }
    return false;
}

bool process_has_name(struct process *process, const char *name)
{
    g_autofree char *program = runtime_program_name(process);

    return program && is_called(process_pid(process), program, name);
}

static void append_process(GString *list, pid_t pid)
{
    size_t size = 0;
    g_autofree char *command_line = proc_read(pid, "cmdline", &size);

    for (size_t i = 0; i + 1 < size; i++)
        command_line[i] = (char)(command_line[i] ? command_line[i] : ' ');

    g_autofree char *start = g_strndup(command_line ? command_line : "", MAX_COMMAND_LINE_BYTES);
    g_autofree char *text = printable(start);

    g_string_append_printf(list, "%9d  %s\n", pid, text);
}

pid_t find_process(const char *name, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open("/proc", 0, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GError) denial = NULL;
    pid_t found = 0;
    int count = 0;

    for (const char *entry; directory && (entry = g_dir_read_name(directory));) {
        pid_t pid = (pid_t)g_ascii_strtoll(entry, NULL, 10);
        g_autoptr(GError) problem = NULL;
        g_autofree char *assembly = pid > 0 ? proc_assembly_name(pid) : NULL;

        if (pid <= 0 || pid == getpid() || !is_called(pid, assembly, name))
            continue;

        /* sudo, a shell or an editor may have the same name among its arguments. */
        g_autoptr(Process) process = process_open(pid, &problem);

        if (!denial && g_error_matches(problem, ALLOCBPF_ERROR, ERROR_DENIED))
            denial = g_steal_pointer(&problem);
        if (!process || !process_has_name(process, name))
            continue;
        append_process(list, pid);
        found = pid;
        count++;
    }
    if (count > 1)
        fail(error, ERROR_FAILED, "%d processes have that name:\n%sPick one with -p PID.", count,
             list->str);
    else if (!count && denial)
        g_propagate_error(error, g_steal_pointer(&denial));
    else if (!count)
        fail(error, ERROR_FAILED,
             "no managed process has that name.\n"
             "Give the name of its executable or of its entry assembly, or use -p PID.");
    return count == 1 ? found : 0;
}
