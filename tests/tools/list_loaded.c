/* list_loaded PID: for each line of input, prints what symbolizer_list_loaded gives, and then a
 * line "whole" or "partial" with the milliseconds that it took. */
#include "target.h"

#include <stdio.h>
#include <stdlib.h>

static void print_name(void *unused, bool is_type, const char *name)
{
    (void)unused;
    printf("%s %s\n", is_type ? "type" : "method", name);
}

int main(int count, char **arguments)
{
    g_autoptr(GError) error = NULL;
    pid_t pid = count == 2 ? (pid_t)strtol(arguments[1], NULL, 10) : 0;
    g_autoptr(Target) target = target_open(pid, NULL, &(struct record_config){0}, &error);
    char line[16];

    if (!target) {
        g_printerr("%s\n", error->message);
        return EXIT_FAILURE;
    }
    while (fgets(line, sizeof(line), stdin)) {
        uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        bool is_whole = symbolizer_list_loaded(target->symbolizer, print_name, NULL);

        printf("%s %.1f\n", is_whole ? "whole" : "partial",
               (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / NS_PER_MS);
        if (fflush(stdout))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
