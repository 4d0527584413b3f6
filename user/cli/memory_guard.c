#include "memory_guard.h"

#include "commands.h"
#include "human.h"
#include "status_area.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static char message[400]; /* made while there is memory to make it */

static _Noreturn void give_up(void)
{
    (void)!write(STDERR_FILENO, message, strlen(message));
    _exit(EXIT_FAILED);
}

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *text, void *unused)
{
    if (strstr(text, "allocat") || strstr(text, "overflow") || strstr(text, "creating thread"))
        give_up();
    g_log_default_handler(domain, level, text, unused);
}

/* GLib aborts without a log message if it has no memory for a slice, or for that message. */
static void on_abort(G_GNUC_UNUSED int number)
{
    if (errno == ENOMEM)
        give_up();
}

/* jansson would leave out what it has no room for. */
static void *allocate_for_json(size_t size)
{
    void *block = malloc(size);

    if (!block)
        give_up();
    return block;
}

void memory_guard_start(void)
{
    struct rlimit space = {0}, data = {0};

    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);

    rlim_t bytes = MIN(space.rlim_cur, data.rlim_cur);
    g_autofree char *limit =
        bytes == RLIM_INFINITY
            ? g_strdup("this machine gives")
            : g_strdup_printf("the %s that ulimit %s allows", human_bytes((double)bytes).text,
                              bytes == space.rlim_cur ? "-v" : "-d");

    g_snprintf(message, sizeof(message),
               "%sallocbpf: out of memory: this report needs more than %s.\n"
               "Give it more, or report on fewer or shorter logs.\n",
               status_area_style() == STATUS_NONE ? "" : "\n", limit);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
                      on_glib_error, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    json_set_alloc_funcs(allocate_for_json, free);
}
