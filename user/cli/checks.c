#include "checks.h"

#include "printable.h"
#include "privileges.h"

#include <stdio.h>

#define STATUS_WIDTH 9
#define NAME_WIDTH 14

static const char *const status_names[] = {"ok", "warning", "failed"};

void checks_add(struct checks *checks, enum check_status status, const char *name,
                const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    g_autofree char *detail = printable(lines[0]), *cure = printable(lines[1] ? lines[1] : "");

    va_end(arguments);
    json_array_append_new(checks->rows,
                          json_pack("{ss ss ss ss}", "name", name, "status", status_names[status],
                                    "detail", detail, "cure", cure));
    checks->has_failed |= status == CHECK_FAILED;
}

static char *quoted_executable(void)
{
    g_autofree char *link = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = printable(link ? link : "allocbpf");

    return g_regex_match_simple("^[\\w/.+-]+$", path, 0, 0) ? g_strdup(path) : g_shell_quote(path);
}

static char *setcap_line(const char *executable)
{
    GString *line = g_string_new("sudo setcap ");

    for (const struct capability *each = recording_capabilities; each->name; each++)
        g_string_append_printf(line, "%s%s", each->name, each[1].name ? "," : "=ep ");
    return g_string_free(g_string_append(line, executable), false);
}

static const char *field(const json_t *check, const char *key)
{
    return json_string_value(json_object_get(check, key));
}

void checks_print_text(const struct checks *checks)
{
    g_autofree char *executable = quoted_executable(), *setcap = setcap_line(executable);

    for (size_t i = 0; i < json_array_size(checks->rows); i++) {
        const json_t *check = json_array_get(checks->rows, i);

        printf("%-*s%-*s%s\n", STATUS_WIDTH, field(check, "status"), NAME_WIDTH,
               field(check, "name"), field(check, "detail"));
        if (*field(check, "cure"))
            printf("%*s%s\n", STATUS_WIDTH + NAME_WIDTH, "", field(check, "cure"));
    }
    printf("\nTo record without sudo, let only a group that you trust run the file, and give it "
           "capabilities:\n\n  sudo chgrp GROUP %s && sudo chmod 750 %s\n  %s\n\n"
           "Whoever runs it can then watch every process on this machine, root's too. The first "
           "is close to root:\n\n",
           executable, executable, setcap);
    for (const struct capability *each = recording_capabilities; each->name; each++)
        printf("  %-*s%s\n", STATUS_WIDTH + NAME_WIDTH - 2, each->name, each->use);
}

void checks_print_json(const struct checks *checks)
{
    g_autofree char *executable = quoted_executable(), *setcap = setcap_line(executable);
    json_t *root = json_pack("{sb sO ss}", "ok", !checks->has_failed, "checks", checks->rows,
                             "setcap", setcap);

    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}
