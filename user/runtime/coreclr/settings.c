#include "settings.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <unistd.h>

#define EVENT_SOURCE_SWITCH "System.Diagnostics.Tracing.EventSource.IsSupported"
#define MAX_CONFIG_BYTES MIB

/* The first of these prefixes that is set decides. A value is hexadecimal. */
static char *variable_if_zero(pid_t pid, const char *setting)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autofree char *name = g_strconcat(prefixes[i], setting, NULL);
        g_autofree char *value = proc_variable(pid, name);
        char *end = NULL;

        if (value && *value)
            return g_ascii_strtoull(value, &end, 16) || end == value
                       ? NULL
                       : g_strdup_printf("%s=0", name);
    }
    return NULL;
}

char *coreclr_variable_against(pid_t pid, const char *part)
{
    g_autofree char *setting = g_strconcat("EnableDiagnostics_", part, NULL);
    g_autofree char *all = variable_if_zero(pid, "EnableDiagnostics");
    g_autofree char *one = variable_if_zero(pid, setting);

    if (all && one)
        return g_strconcat(all, " and ", one, NULL);
    return all ? g_steal_pointer(&all) : g_steal_pointer(&one);
}

char *coreclr_absolute_path(pid_t pid, const char *path)
{
    g_autofree char *working = proc_link(pid, "cwd");

    return g_canonicalize_filename(path, working && *working == '/' ? working : "/");
}

/* It lies beside the program's own host, or beside the assembly that `dotnet` runs. */
static char *config_path(pid_t pid)
{
    g_autofree char *executable = proc_link(pid, "exe");
    g_auto(GStrv) arguments = proc_strings(pid, "cmdline");

    if (executable && !g_str_has_suffix(executable, "/dotnet"))
        return g_strconcat(executable, ".runtimeconfig.json", NULL);
    for (char **argument = arguments; *argument; argument++) {
        if (!strcmp(*argument, "--runtimeconfig") && argument[1])
            return coreclr_absolute_path(pid, argument[1]);
        if (!g_str_has_suffix(*argument, ".dll"))
            continue;

        g_autofree char *stem = g_strndup(*argument, strlen(*argument) - strlen(".dll"));
        g_autofree char *path = g_strconcat(stem, ".runtimeconfig.json", NULL);

        return coreclr_absolute_path(pid, path);
    }
    return NULL;
}

bool coreclr_check_event_sources(const struct process *process, GError **error)
{
    g_autofree char *path = config_path(process_pid(process));
    g_autofree char *text = g_malloc0(MAX_CONFIG_BYTES + 1);
    int fd = path ? process_open_file(process, path, true) : -1;

    if (fd < 0)
        return true;

    /* The host takes comments, which a parser of JSON would not. */
    bool is_off = read(fd, text, MAX_CONFIG_BYTES) > 0 &&
                  g_regex_match_simple("^[^/\n]*\"" EVENT_SOURCE_SWITCH "\"\\s*:\\s*\"?false", text,
                                       G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);

    close(fd);
    return !is_off || fail(error, ERROR_FAILED,
                           "it writes no events, since %s sets " EVENT_SOURCE_SWITCH
                           " to false.\nBuild it with EventSourceSupport set to true, or use "
                           "--window marker.",
                           path);
}
