#include "line_advice.h"

#include "printable.h"

#define NAMED_ASSEMBLIES 4

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The charged assemblies that have a symbol file that is of no use, or else none at all. NULL if
 * there are none. The caller frees the result. */
static char *list_assemblies(const struct report *report, bool has_file)
{
    static const char *const causes[LINES_STATE_COUNT] = {
        [LINES_MISSING] = "",
        [LINES_DAMAGED] = " (its symbol file is damaged)",
        [LINES_WINDOWS_PDB] = " (its PDB is in the Windows format)",
        [LINES_OTHER_BUILD] = " (its symbol file is of another build)"};
    const struct locations *locations = name_table_locations(report->names);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH_KEY (void, key, report->charged_modules) {
        enum lines_state state = locations_lines_state(locations, GPOINTER_TO_UINT(key));
        const char *file = locations_module(locations, GPOINTER_TO_UINT(key))->name;

        if (state >= LINES_FOUND || (state != LINES_MISSING) != has_file || !*file)
            continue;

        const char *name = report_text(report, "%s%s", file, causes[state]);

        if (!g_ptr_array_find(names, name, NULL))
            g_ptr_array_add(names, (char *)name);
    }
    if (!names->len)
        return NULL;

    GString *list = g_string_new(NULL);

    g_ptr_array_sort(names, compare_texts);
    for (guint i = 0; i < MIN(names->len, NAMED_ASSEMBLIES); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > NAMED_ASSEMBLIES)
        g_string_append_printf(list, " and %u more", names->len - NAMED_ASSEMBLIES);
    return g_string_free(list, false);
}

static void warn_of_patterns(struct report *report)
{
    const GPtrArray *patterns = report->rules->view.my_code;

    for (guint i = 0; patterns && i < patterns->len; i++) {
        g_autofree char *text = printable(patterns->pdata[i]);

        if (!name_table_has_my_code(report->names, i))
            report_warn(report,
                        "nothing matches --my-code %s. It takes an assembly or a namespace, such "
                        "as Shop or 'Shop*'.",
                        text);
    }
}

void line_advice_add(struct report *report)
{
    const struct view_rules *view = &report->rules->view;

    warn_of_patterns(report);
    if (view->is_for_diff && !view->is_by_line)
        return;

    g_autofree char *missing = list_assemblies(report, false);
    g_autofree char *useless = list_assemblies(report, true);

    if (missing)
        report_warn(report,
                    "no lines for %s: no PDB was found. Deploy the .pdb beside the assembly, build "
                    "with DebugType=embedded, or add --symbol-path DIR.",
                    missing);
    if (useless)
        report_warn(report,
                    "no lines for %s. Deploy the portable PDB of the same build "
                    "(DebugType=portable or embedded), or add --symbol-path DIR.",
                    useless);
}
