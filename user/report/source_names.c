#include "source_names.h"

#include <glib.h>
#include <stdbool.h>

#define MAX_NESTING 8
#define MAX_NAME_BYTES 4096

struct text {
    const char *start;
    int length;
};

/* What a run of made-up names says. */
struct origin {
    struct text method, local;
    bool is_lambda, is_closure, is_machine;
    enum method_form form;
};

/* `text` is at a '<'. Returns what follows its '>', or NULL. */
static const char *past_brackets(const char *text)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '<') - (*text == '>');
        if (!depth)
            return text + 1;
    }
    return NULL;
}

static bool starts(struct text text, const char *prefix)
{
    return (size_t)text.length >= strlen(prefix) && g_str_has_prefix(text.start, prefix);
}

static bool is(struct text text, const char *word)
{
    return (size_t)text.length == strlen(word) && starts(text, word);
}

/* What follows the brackets says what kind of thing it is. */
static bool read_mark(struct text mark, struct origin *origin)
{
    if (starts(mark, "b__") || (starts(mark, "m__") && !starts(mark, "m__Finally"))) {
        origin->is_lambda = true;
    } else if (starts(mark, "g__")) {
        origin->local = (struct text){mark.start + 3, (int)strcspn(mark.start + 3, "|>")};
    } else if (is(mark, "d") || starts(mark, "d__")) {
        origin->is_machine = true;
    } else if (starts(mark, "c__async") || starts(mark, "c__Iterator")) {
        origin->is_machine = true;
        origin->form = starts(mark, "c__async") ? FORM_ASYNC : FORM_ITERATOR;
    } else if (is(mark, "c") || starts(mark, "c__")) {
        origin->is_closure = true;
    } else {
        return is(mark, "$"); /* top-level statements */
    }
    return true;
}

/* Reads <INNER>MARK<ARGUMENTS>, where INNER is empty, a method or such a name again. Returns what
 * follows, or NULL if it is not one that we know. */
static const char *read_part(const char *text, struct origin *origin, int depth)
{
    const char *after = depth < MAX_NESTING ? past_brackets(text) : NULL;

    if (!after)
        return NULL;

    struct text mark = {after, (int)strcspn(after, ".+,<>[]")};
    struct text inner = {text + 1, (int)(after - text) - 2};
    const char *end = after + mark.length;

    if (*inner.start == '<' && !read_part(inner.start, origin, depth + 1))
        return NULL;
    if (*inner.start != '<' && inner.length)
        origin->method = inner;
    if (!read_mark(mark, origin))
        return NULL;
    return *end == '<' ? past_brackets(end) : end;
}

static bool is_at_part(const char *text)
{
    return (text[0] == '.' || text[0] == '+') && text[1] == '<';
}

/* Reads as many as it knows, and returns what follows them. */
static const char *read_parts(const char *text, struct origin *origin)
{
    while (is_at_part(text)) {
        struct origin more = *origin;
        const char *next = read_part(text + 1, &more, 0);

        if (!next)
            break;
        *origin = more;
        text = next;
    }
    return text;
}

static void append_place(GString *name, const struct origin *origin)
{
    gsize start = name->len;

    if (origin->method.length)
        g_string_append_printf(name, ".%.*s", origin->method.length, origin->method.start);
    g_strdelimit(name->str + start, "-", '.'); /* an interface's method */
    if (origin->local.length)
        g_string_append_printf(name, ".%.*s", origin->local.length, origin->local.start);
}

static const char *kind_of_method(const struct origin *origin, enum method_form form)
{
    bool is_async = origin->is_machine && (origin->form ? origin->form : form) == FORM_ASYNC;

    if (origin->is_lambda)
        return origin->is_machine ? " (async lambda)" : " (lambda)"; /* none is an iterator */
    if (origin->is_machine)
        return is_async ? " (async)" : " (iterator)";
    return origin->is_closure && !origin->local.length ? " (closure)" : "";
}

static char *respell(const char *name, bool is_method, enum method_form form)
{
    if (!strchr(name, '<') || strlen(name) > MAX_NAME_BYTES)
        return NULL;

    g_autoptr(GString) result = g_string_new(NULL);

    for (const char *text = name; *text;) {
        struct origin origin = {0};
        const char *next = read_parts(text, &origin);

        if (next == text) {
            g_string_append_c(result, *text++);
            continue;
        }
        append_place(result, &origin);
        if (is_method)
            g_string_append(result, kind_of_method(&origin, form));
        else
            g_string_append(result, origin.is_machine ? " (state machine)" : " (closure)");
        text = origin.is_machine && !strcmp(next, ".MoveNext") ? "" : next;
    }
    return strcmp(result->str, name) != 0 ? g_strdup(result->str) : NULL;
}

char *source_name_of_method(const char *name, enum method_form form)
{
    return respell(name, true, form);
}

char *source_name_of_type(const char *name)
{
    return respell(name, false, FORM_UNKNOWN);
}

char *source_name_with_signature(const char *name, const char *signature)
{
    const char *kind = g_str_has_suffix(name, ")") ? g_strrstr(name, " (") : NULL;

    kind = kind ? kind : name + strlen(name);
    return g_strdup_printf("%.*s%s%s", (int)(kind - name), name, signature, kind);
}

enum alloc_reason source_reason_of_type(const char *name)
{
    struct origin origin = {0};
    const char *at = strlen(name) > MAX_NAME_BYTES ? "" : name;

    /* Not among its type arguments, and with nothing after it. */
    while (at && *at && !is_at_part(at))
        at = *at == '<' ? past_brackets(at) : at + 1;
    if (!at || !*at || *read_parts(at, &origin))
        return REASON_UNKNOWN;
    if (origin.is_machine)
        return origin.form == FORM_ASYNC || origin.is_lambda ? REASON_ASYNC : REASON_ITERATOR;
    return strstr(at, ">c__DisplayClass") || strstr(at, ">c__AnonStorey") ? REASON_CLOSURE
                                                                          : REASON_UNKNOWN;
}
