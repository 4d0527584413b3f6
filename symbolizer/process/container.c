#include "container.h"

#include "proc.h"

#include <glib.h>
#include <unistd.h>

#define SHORT_ID_LENGTH 12
#define HOSTS_CONTAINER_LOGS "/proc/1/root/var/log/containers"

static char *first_group(const char *expression, const char *text)
{
    g_autoptr(GRegex) pattern = g_regex_new(expression, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(pattern, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Docker, Podman, containerd and CRI-O have an id of 64 digits; LXC and systemd-nspawn a name. */
char *container_in_cgroups(const char *cgroups)
{
    char *name = first_group("^.*(?|[/:-]([0-9a-f]{64})(?:\\.scope)?|/"
                             "lxc\\.payload[./]([^/\n]+)|/machine-([^/\n]+)\\.scope|"
                             "/systemd-nspawn@([^/\n]+)\\.service)(?:/|$)",
                             cgroups);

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

/* A link is called POD_NAMESPACE_CONTAINER-ID.log. Those names have no underscores. */
static void name_by_logs(struct process_home *home, const char *log_folder)
{
    g_autoptr(GDir) folder = g_dir_open(log_folder, 0, NULL);

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        const char *id = strrchr(name, '-');

        if (!id || !g_str_has_prefix(id + 1, home->container))
            continue;

        g_autofree char *start = g_strndup(name, (size_t)(id - name));
        g_auto(GStrv) parts = g_strsplit(start, "_", -1);

        if (g_strv_length(parts) != 3)
            continue;
        process_home_clear(home);
        *home = (struct process_home){g_strdup(parts[2]), g_strdup(parts[0]), g_strdup(parts[1])};
        return;
    }
}

struct process_home home_in_cgroups(const char *cgroups, const char *log_folder)
{
    struct process_home home = {
        container_in_cgroups(cgroups),
        first_group("[/-]pod([0-9a-f][0-9a-f_-]{31,35})(?:\\.slice)?[/:]", cgroups)};

    if (home.pod)
        g_strdelimit(home.pod, "_", '-'); /* systemd's spelling of its UID */
    if (home.pod && home.container)
        name_by_logs(&home, log_folder);
    if (!home.container)
        home.unit = first_group("^.*/([^/\n]+\\.(?:service|scope))(?:/|$)", cgroups);
    return home;
}

struct process_home process_home_of(pid_t pid)
{
    g_autofree char *cgroups = proc_read(pid, "cgroup", NULL);

    return home_in_cgroups(cgroups ? cgroups : "", HOSTS_CONTAINER_LOGS);
}

void process_home_clear(struct process_home *home)
{
    g_free(home->container);
    g_free(home->pod);
    g_free(home->namespace);
    g_free(home->unit);
}
