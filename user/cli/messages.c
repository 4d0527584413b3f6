#include "messages.h"

#include "printable.h"
#include "status_area.h"

#include <allocbpf/error.h>
#include <stdio.h>
#include <unistd.h>

void say(const char *format, ...)
{
    g_autoptr(GString) message = g_string_new("allocbpf: ");
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    va_end(arguments);
    for (char **line = lines; *line; line++) {
        g_autofree char *clean = printable(*line);

        g_string_append_printf(message, "%s\n", clean);
    }
    status_area_clear();
    fputs(message->str, stderr); /* at once: a launched command writes there too */
}

static void on_message(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                       const char *text, G_GNUC_UNUSED void *unused)
{
    say("%s", text);
}

void say_messages_of_layers(void)
{
    g_log_set_handler(NULL, G_LOG_LEVEL_MESSAGE, on_message, NULL);
}

void say_error(const char *what, const GError *error)
{
    const char *cure = "";

    if (error->code == ERROR_DENIED && geteuid() != 0)
        cure = ".\nRun it with sudo, or see what is missing with: allocbpf doctor";
    else if (error->code == ERROR_DENIED)
        cure = ".\nEven root needs CAP_SYS_ADMIN and CAP_SYS_PTRACE for it: in a container, run "
               "with --privileged.";
    say("%s%s%s%s", what ? what : "", what ? ": " : "", error->message, cure);
}
