#include "request_labels.h"

#include "names.h"

#define METHOD_NONE 255 /* while Kestrel resets a connection, which may still have the endpoint */

/* In the order of Kestrel's HttpMethod. The text of any other is the client's to choose. */
static const char *const methods[] = {"GET",   "PUT",   "DELETE",  "POST",   "HEAD",
                                      "TRACE", "PATCH", "CONNECT", "OPTIONS"};

static char *text_of(const __u16 *units, uint32_t length)
{
    char *text = g_utf16_to_utf8(units, MIN(length, ROUTE_UNITS), &(glong){0}, NULL, NULL);

    return text ? text : g_strdup("?");
}

/* An action's name is as "Shop.HomeController.Index (Shop)". This gives its last two parts. */
static void append_action(GString *route, const struct request_text *text)
{
    g_autofree char *name = text_of(text->name, text->name_length);
    g_auto(GStrv) parts = g_strsplit(g_strdelimit(name, " ", '\0'), ".", -1);
    guint count = g_strv_length(parts);

    if (count >= 2)
        g_string_append_printf(route, " (%s.%s)", parts[count - 2], parts[count - 1]);
}

char *request_route(const struct request_text *text)
{
    if (!text->is_routed || text->method == METHOD_NONE)
        return NULL;

    g_autofree char *template = text_of(text->route, text->route_length);
    g_autofree char *lower = g_ascii_strdown(template, -1);
    GString *route =
        g_string_new(text->method < G_N_ELEMENTS(methods) ? methods[text->method] : "OTHER");

    g_string_append_printf(route, " /%s%s", template + strspn(template, "~/"),
                           text->route_length > ROUTE_UNITS ? NAME_CUT : "");
    /* One conventional template serves many actions. */
    if (strstr(lower, "{controller") || strstr(lower, "{action"))
        append_action(route, text);
    return g_string_free(route, false);
}

void request_trace(const struct request_text *text, char trace[static TRACE_BYTES])
{
    size_t length = 0;

    for (; text->trace_length == TRACE_UNITS && length < TRACE_UNITS &&
           text->trace[length] <= INT8_MAX && g_ascii_isxdigit(text->trace[length]);
         length++)
        trace[length] = (char)text->trace[length];
    trace[length == TRACE_UNITS ? length : 0] = '\0';
}
