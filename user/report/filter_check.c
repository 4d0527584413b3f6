#include "filter_check.h"

#include "name_match.h"
#include "printable.h"

#define PART_HINT "To match a part of a name, put * around it."

enum finding {
    FOUND,
    FOUND_CUT_NAME,
    NOT_FOUND,
    NOT_LISTED, /* it may have run without allocating, but the log does not say */
};

static bool is_of_code(enum filter_kind kind)
{
    return kind == FILTER_TYPE || kind == FILTER_METHOD;
}

static enum finding finding_of(struct filter_check check, enum filter_kind kind, guint pattern)
{
    const GArray *processes = check.recording->processes;
    enum pattern_result result = filter_result(check.filter, kind, pattern);
    bool has_process = false, is_listed = false;

    if (result != PATTERN_UNMATCHED)
        return result == PATTERN_MATCHED ? FOUND : FOUND_CUT_NAME;
    for (guint i = 0; i < processes->len; i++) {
        uint32_t pid = g_array_index(processes, struct process_row, i).key;

        if (!filter_keeps_process(check.filter, pid))
            continue;
        if (loaded_matches(check.loaded, (struct loaded_match){pid, kind, pattern}))
            return FOUND;
        has_process = true;
        is_listed |= loaded_is_listed(check.loaded, pid);
    }
    if (kind != FILTER_PROCESS && processes->len && !has_process)
        return FOUND; /* it was never tried, which is the fault of --process */
    return is_of_code(kind) && !is_listed ? NOT_LISTED : NOT_FOUND;
}

static guint count_of(struct filter_check check, enum filter_kind kind)
{
    const GPtrArray *texts = check.recording->rules->filters[kind];

    return texts ? texts->len : 0;
}

static char *option_of(struct filter_check check, enum filter_kind kind, guint pattern)
{
    g_autofree char *text = printable(check.recording->rules->filters[kind]->pdata[pattern]);

    return g_strdup_printf("%s %s", filter_options[kind], text);
}

static char *warning_of(enum filter_kind kind, enum finding finding, const char *option,
                        mode_set modes)
{
    if (finding == FOUND_CUT_NAME)
        return g_strdup_printf("Linux keeps only the first %d bytes of a %s's name, so %s keeps "
                               "every one that begins with those.",
                               KEPT_NAME_BYTES, kind == FILTER_THREAD ? "thread" : "process",
                               option);
    if (kind == FILTER_THREAD)
        return g_strdup_printf("nothing matches %s. Linux keeps only the first %d bytes of a "
                               "thread's name. " PART_HINT,
                               option, KEPT_NAME_BYTES);
    if (kind == FILTER_ROUTE && !(modes & MODE_REQUESTS))
        return g_strdup_printf("nothing matches %s, since the log has no routes. Record with "
                               "--requests.",
                               option);
    if (kind == FILTER_ROUTE)
        return g_strdup_printf("nothing matches %s. A route is a template, such as /orders/{id}, "
                               "and not a path. " PART_HINT,
                               option);
    return g_strdup_printf("nothing matches %s. " PART_HINT, option);
}

void filter_check_warn(struct filter_check check, GPtrArray *warnings)
{
    for (int kind = 0; kind < FILTER_COUNT; kind++) {
        for (guint i = 0; i < count_of(check, kind); i++) {
            enum finding finding = finding_of(check, kind, i);
            g_autofree char *option = option_of(check, kind, i);

            if (finding != FOUND)
                g_ptr_array_add(warnings,
                                warning_of(kind, finding, option, check.recording->settings.modes));
        }
    }
}

static char *doubt_of(enum filter_kind kind, enum finding finding, const char *option)
{
    if (finding == NOT_LISTED)
        return g_strdup_printf("%s matches nothing that allocated, and the log does not list what "
                               "ran without allocating. Check its spelling, or record again with "
                               "this allocbpf.",
                               option);
    if (kind == FILTER_METHOD)
        return g_strdup_printf("%s matches nothing that ran. Check its spelling; if the method is "
                               "always inlined, name its caller.",
                               option);
    if (kind == FILTER_TYPE)
        return g_strdup_printf("%s matches nothing that ran: no such type was loaded. Check its "
                               "spelling.",
                               option);
    return g_strdup_printf("%s matches nothing that was recorded, and so leaves nothing to judge.",
                           option);
}

void filter_check_doubt(struct filter_check check, bool could_break, GPtrArray *doubts)
{
    for (int kind = 0; kind < FILTER_COUNT; kind++) {
        for (guint i = 0; i < count_of(check, kind); i++) {
            enum finding finding = finding_of(check, kind, i);
            g_autofree char *option = option_of(check, kind, i);

            if (finding == NOT_FOUND || (finding == NOT_LISTED && could_break))
                g_ptr_array_add(doubts, doubt_of(kind, finding, option));
        }
    }
}
