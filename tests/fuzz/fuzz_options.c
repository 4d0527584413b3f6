/* A command line with a word on each line, and the same bytes as the file of --gc-commands. */
#include "command_line.h"
#include "fuzz.h"
#include "heap/control_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *line = g_strdup_printf("allocbpf\n%.*s", (int)size, (const char *)bytes);
    g_auto(GStrv) words = g_strsplit(line, "\n", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = options_parse(words + (*words != NULL), &error);

    g_assert_true(!options != !error);
    control_text_parse((const char *)bytes, size, &(int64_t){0});
    return 0;
}
