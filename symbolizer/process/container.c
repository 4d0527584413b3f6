#include "container.h"

#include "proc.h"

#include <glib.h>
#include <unistd.h>

#define SHORT_ID_LENGTH 12

/* Docker, Podman, containerd and CRI-O have an id of 64 digits; LXC and systemd-nspawn a name. */
char *container_in_cgroups(const char *cgroups)
{
    g_autoptr(GRegex) pattern = g_regex_new("^.*(?|[/:-]([0-9a-f]{64})(?:\\.scope)?|/"
                                            "lxc\\.payload[./]([^/\n]+)|/machine-([^/\n]+)\\.scope|"
                                            "/systemd-nspawn@([^/\n]+)\\.service)(?:/|$)",
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *name = g_regex_match(pattern, cgroups, 0, &match) ? g_match_info_fetch(match, 1) : NULL;

    if (name && strlen(name) == 64)
        name[SHORT_ID_LENGTH] = '\0';
    return name;
}

char *container_of(pid_t pid)
{
    const char *const kinds[] = {"ns/pid", "ns/mnt"};
    g_autofree char *cgroups = proc_read(pid, "cgroup", NULL),
                    *own_cgroups = proc_read(getpid(), "cgroup", NULL);
    g_autofree char *name = container_in_cgroups(cgroups ? cgroups : "");
    g_autofree char *own_name = container_in_cgroups(own_cgroups ? own_cgroups : "");

    if (name && g_strcmp0(name, own_name) != 0)
        return g_steal_pointer(&name);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *its = proc_link(pid, kinds[i]), *ours = proc_link(getpid(), kinds[i]);

        if (its && g_strcmp0(its, ours) != 0)
            return g_steal_pointer(&its);
    }
    return NULL;
}
