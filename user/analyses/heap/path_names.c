#include "path_names.h"

#define ARROW " → "
#define FIRST_SHOWN 2 /* of a long path, with its root */
#define LAST_SHOWN 3

static const char *type_at(const struct report *report, const struct path_step *step)
{
    return step->type == PATH_GAP ? "..." : name_table_type(report->names, step->type);
}

static const char *name_at(const struct report *report, const struct path_step *step)
{
    return *step->name || !step->length ? name_table_intern(report->recording->names, step->name)
                                        : "";
}

struct spelled_path path_spell(struct report *report, const struct heap_summary *summary,
                               uint32_t step)
{
    size_t room = (step == NO_STEP ? 0 : summary_step(summary, step)->length + 1) + 1;
    const char **texts = arena_own(report->arena, g_new0(const char *, 2 * room), g_free);
    struct spelled_path path = {texts, texts + room};

    for (; step != NO_STEP; step = summary_step(summary, step)->before) {
        const struct path_step *own = summary_step(summary, step);

        path.steps[own->length] = own->length ? type_at(report, own) : name_at(report, own);
        path.fields[own->length] = own->length ? name_at(report, own) : "";
    }
    return path;
}

const char *path_short_type(const struct report *report, const struct heap_summary *summary,
                            uint32_t step)
{
    const char *name = type_at(report, summary_step(summary, step));
    g_autoptr(GString) text = g_string_new(NULL);

    while (*name) {
        size_t length = strcspn(name, "<>,+ ");
        const char *dot = g_str_has_prefix(name, "System.") ? memrchr(name, '.', length) : NULL;
        const char *start = dot ? dot + 1 : name;

        name += length + (name[length] != '\0');
        g_string_append_len(text, start, name - start);
    }
    return report_text(report, "%s", text->str);
}

static bool is_among(const char *field, const char *const *names)
{
    return g_strv_contains(names, field + (*field == '_'));
}

static bool is_list_of_targets(const struct path_step *step)
{
    return is_among(step->name, (const char *[]){"invocationList", "delegates", NULL});
}

static bool is_collection(const char *type)
{
    return g_str_has_prefix(type, "System.Collections.");
}

bool path_is_inside(const struct report *report, const struct heap_summary *summary, uint32_t step)
{
    static const char *const contents[] = {"key", "Key", "value", "Value", "val", "item", NULL};
    const struct path_step *own = summary_step(summary, step);

    if (own->length < 2)
        return false;

    const struct path_step *holder = summary_step(summary, own->before);
    const char *type = type_at(report, own), *outer = type_at(report, holder);

    if (is_list_of_targets(own) || is_list_of_targets(holder))
        return true;
    if (!is_collection(outer))
        return false;
    if (*own->name)
        return !is_among(own->name, contents);
    /* An array's elements have no field, and in an older log nothing has. */
    return (is_collection(type) && strstr(type, "+Node")) ||
           (g_str_has_suffix(type, "[]") && !g_str_has_suffix(outer, "[]"));
}

/* What only leads on, by way of `next`: a collection, an array or a delegate. */
static bool is_container(const struct report *report, const struct path_step *own,
                         const struct path_step *next)
{
    const char *type = type_at(report, own);

    return is_collection(type) || g_str_has_suffix(type, "[]") || is_list_of_targets(next) ||
           is_among(next->name, (const char *[]){"target", "m_target", NULL});
}

const char *path_text(const struct report *report, const struct heap_summary *summary,
                      uint32_t step)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    const struct path_step *next = NULL;

    for (uint32_t at = step; at != NO_STEP; at = next->before) {
        const struct path_step *own = summary_step(summary, at);
        const char *part = NULL;

        if (!own->length)
            part = name_at(report, own);
        else if (!next)
            part = path_short_type(report, summary, at);
        else if (!path_is_inside(report, summary, at) && !is_container(report, own, next))
            part = report_text(report, "%s%s%s", path_short_type(report, summary, at),
                               !*next->name         ? ""
                               : *next->name == '[' ? " "
                                                    : ".",
                               name_at(report, next));
        if (part)
            g_ptr_array_insert(parts, 0, (char *)part);
        next = own;
    }
    if (parts->len > FIRST_SHOWN + LAST_SHOWN + 1) {
        g_ptr_array_remove_range(parts, FIRST_SHOWN + 1, parts->len - FIRST_SHOWN - LAST_SHOWN - 1);
        parts->pdata[FIRST_SHOWN] = "...";
    }
    g_ptr_array_add(parts, NULL);

    g_autofree char *text = g_strjoinv(ARROW, (char **)parts->pdata);

    return report_text(report, "%s", text);
}
