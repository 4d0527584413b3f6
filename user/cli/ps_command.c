/* Lists the processes that have a runtime. */
#include "commands.h"
#include "find_process.h"
#include "messages.h"
#include "printable.h"
#include "privileges.h"
#include "process/container.h"
#include "runtime.h"

#include <allocbpf/error.h>
#include <jansson.h>
#include <pwd.h>
#include <unistd.h>

/* The last is as long as it needs to be. */
static const struct column {
    const char *key, *title;
} columns[] = {
    {"user", "USER"}, {"runtime", "RUNTIME"}, {"container", "CONTAINER"}, {"command", "COMMAND"}};

/* Takes over `text`, which may be NULL. */
static void set_text(json_t *row, const char *key, char *text)
{
    g_autofree char *clean = printable(text ? text : "");

    json_object_set_new(row, key, json_string(clean));
    g_free(text);
}

static json_t *row_for(struct process *process)
{
    pid_t pid = process_pid(process);
    const struct passwd *user = getpwuid(process_uid(process));
    json_t *row = json_pack("{si}", "pid", pid);

    set_text(row, "name", runtime_program_name(process));
    set_text(row, "user",
             user ? g_strdup(user->pw_name) : g_strdup_printf("%u", process_uid(process)));
    set_text(row, "runtime", runtime_describe(process));
    set_text(row, "container", container_of(pid));
    set_text(row, "command", proc_command_line(pid));
    return row;
}

static const char *cell(const json_t *row, size_t column)
{
    const char *text =
        row ? json_string_value(json_object_get(row, columns[column].key)) : columns[column].title;

    return *text ? text : "-";
}

/* Without a row, the titles. */
static void print_row(const json_t *row, const int *widths)
{
    if (row)
        printf("%7d", (int)json_integer_value(json_object_get(row, "pid")));
    else
        printf("%7s", "PID");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        printf("  %-*s", widths[i], cell(row, i));
    putchar('\n');
}

static void print_table(const json_t *rows)
{
    int widths[G_N_ELEMENTS(columns)] = {0};

    for (size_t i = 0; i + 1 < G_N_ELEMENTS(columns); i++) {
        for (size_t row = 0; row <= json_array_size(rows); row++)
            widths[i] = MAX(widths[i], (int)strlen(cell(json_array_get(rows, row), i)));
    }
    print_row(NULL, widths);
    for (size_t row = 0; row < json_array_size(rows); row++)
        print_row(json_array_get(rows, row), widths);
}

enum exit_code ps_command(const struct options *options)
{
    privileges_keep_for_recording();

    g_autoptr(GArray) pids = list_processes();
    g_autoptr(Process) last =
        NULL; /* keeps open the files that the next one is likely to map too */
    json_t *rows = json_array();
    unsigned unread = 0;

    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GError) error = NULL;
        struct process *process = process_open(g_array_index(pids, pid_t, i), &error);

        unread += g_error_matches(error, ALLOCBPF_ERROR, ERROR_DENIED);
        if (!process)
            continue;
        if (runtime_is_loaded(process))
            json_array_append_new(rows, row_for(process));
        process_free(last);
        last = process;
    }
    if (options->format == &json_format) {
        json_dumpf(rows, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_table(rows);
    }
    json_decref(rows);
    if (unread && geteuid() != 0)
        say("warning: other users' processes could not be read, and are left out. Run it with sudo "
            "to see them.");
    return fflush(stdout) ? EXIT_FAILED : EXIT_DONE;
}
