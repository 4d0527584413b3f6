#include "values.h"

#include <allocbpf/error.h>
#include <allocbpf/text.h>
#include <allocbpf/units.h>
#include <string.h>

#define MIN_DURATION_NS 1e6
#define MAX_DURATION_DAYS 40
#define MAX_WINDOW_SOURCE_BYTES 256
#define NS_PER_DAY 86400e9

char *value_trimmed(const char *text)
{
    return text_trim(g_strdup(text));
}

/* Digits with at most one point, and the spaces after them. strtod also takes 0x10 and inf. */
static bool take_decimal(const char **text, double *number)
{
    size_t length = strspn(*text, "0123456789.");
    g_autofree char *digits = g_strndup(*text, length);
    char *end = NULL;

    *number = g_ascii_strtod(digits, &end);
    *text += length;
    *text += strspn(*text, " ");
    return length && !*end;
}

static bool take_time_unit(const char **text, double *ns)
{
    static const struct {
        const char *names;
        double ns;
    } units[] = {
        {" ms msec ", 1e6},
        {" s sec secs second seconds ", 1e9},
        {" m min mins minute minutes ", 60e9},
        {" h hr hour hours ", 3600e9},
        {" d day days ", NS_PER_DAY},
    };
    int length = (int)strspn(*text, "abcdefghijklmnopqrstuvwxyz");
    g_autofree char *word = g_strdup_printf(" %.*s ", length, *text);

    *text += length;
    *text += strspn(*text, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        *ns = units[i].ns;
        if (strstr(units[i].names, word))
            return true;
    }
    return false;
}

static bool parse_time(const char *option, const char *text, bool may_be_0, uint64_t *ns,
                       GError **error)
{
    g_autofree char *trimmed = value_trimmed(text), *lower = g_ascii_strdown(trimmed, -1);
    const char *rest = lower;
    double total_ns = 0;

    do {
        bool is_first = rest == lower;
        double number, unit_ns = (double)NS_PER_S;

        if (!take_decimal(&rest, &number) ||
            ((*rest || !is_first) && !take_time_unit(&rest, &unit_ns)))
            return fail(error, ERROR_USAGE,
                        "%s takes a time such as 30s, 500ms, 1.5m or 1h, not '%s'.", option,
                        trimmed);
        total_ns += number * unit_ns;
    } while (*rest);
    if ((total_ns < MIN_DURATION_NS && !may_be_0) || total_ns > MAX_DURATION_DAYS * NS_PER_DAY)
        return fail(error, ERROR_USAGE, "%s takes a time from 1ms to %d days, not '%s'.", option,
                    MAX_DURATION_DAYS, trimmed);
    *ns = (uint64_t)(total_ns + 0.5);
    return true;
}

bool parse_duration(const char *option, const char *text, uint64_t *ns, GError **error)
{
    return parse_time(option, text, false, ns, error);
}

bool parse_moment(const char *option, const char *text, uint64_t *ns, GError **error)
{
    return parse_time(option, text, true, ns, error);
}

static bool is_percent(const char *text, double *percent)
{
    return take_decimal(&text, percent) && (!*text || !strcmp(text, "%"));
}

bool parse_any_percent(const char *option, const char *text, double *percent, GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);

    return is_percent(trimmed, percent) ||
           fail(error, ERROR_USAGE, "%s takes a percentage, such as 5 or 0.5, not '%s'.", option,
                trimmed);
}

bool parse_percent(const char *option, const char *text, double *percent, GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);

    if (is_percent(trimmed, percent) && *percent > 0 && *percent <= 100)
        return true;
    return fail(error, ERROR_USAGE,
                "%s takes a percentage above 0 and up to 100, such as 2 or 0.5, not '%s'.", option,
                trimmed);
}

bool parse_positive(const char *option, const char *text, int *number, GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);
    guint64 value = 0;

    if (!g_ascii_string_to_unsigned(trimmed, 10, 1, INT_MAX, &value, NULL))
        return fail(error, ERROR_USAGE, "%s takes one whole number above 0, not '%s'.", option,
                    trimmed);
    *number = (int)value;
    return true;
}

bool parse_count(const char *option, const char *text, uint64_t *count, GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);
    g_auto(GStrv) groups = g_strsplit_set(trimmed, ",_", -1);
    g_autofree char *digits = g_strjoinv("", groups);
    bool is_grouped_by_threes = groups[0] && *groups[0];

    for (guint i = 1; is_grouped_by_threes && groups[i]; i++)
        is_grouped_by_threes = strlen(groups[i]) == 3;
    return (is_grouped_by_threes &&
            g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX, count, NULL)) ||
           fail(error, ERROR_USAGE, "%s takes a whole number, not '%s'.", option, trimmed);
}

bool parse_size(const char *option, const char *text, uint64_t *bytes, GError **error)
{
    static const char *const units[] = {" b byte bytes ", " k kb kib ", " m mb mib ", " g gb gib "};
    g_autofree char *trimmed = value_trimmed(text), *lower = g_ascii_strdown(trimmed, -1);
    const char *rest = lower;
    double number;

    if (parse_count(option, trimmed, bytes, NULL))
        return true;

    bool is_number = take_decimal(&rest, &number) && !strchr(rest, ' ');
    g_autofree char *word = g_strdup_printf(" %s ", rest);

    for (size_t i = 0; is_number && i < G_N_ELEMENTS(units); i++) {
        if (strstr(units[i], word) && number < (double)INT64_MAX) {
            *bytes = (uint64_t)number;
            return true;
        }
        number *= (double)KIB;
    }
    return fail(error, ERROR_USAGE, "%s takes a size such as 0, 4096, 64K, 1.5M or 2G, not '%s'.",
                option, trimmed);
}

bool parse_warmup(const char *option, const char *text, struct rules *rules, GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);
    bool has_unit = *trimmed && g_ascii_isalpha(trimmed[strlen(trimmed) - 1]);

    rules->warmup_windows = rules->warmup_ns = 0;
    return (has_unit ? parse_duration(option, trimmed, &rules->warmup_ns, NULL)
                     : parse_count(option, trimmed, &rules->warmup_windows, NULL)) ||
           fail(error, ERROR_USAGE,
                "%s takes a number of windows such as 1000, or a time such as 5s, not '%s'.",
                option, trimmed);
}

bool parse_window(const char *option, const char *text, struct window_source *source,
                  GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);
    g_auto(GStrv) parts = g_strsplit(trimmed, ":", 2);
    g_auto(GStrv) events = parts[0] && parts[1] ? g_strsplit(parts[1], ",", -1) : NULL;

    if (!parts[0] || !*g_strstrip(parts[0]) || strlen(trimmed) > MAX_WINDOW_SOURCE_BYTES ||
        !g_utf8_validate(trimmed, -1, NULL) ||
        (events && (g_strv_length(events) != 2 || !*g_strstrip(events[0]) ||
                    !*g_strstrip(events[1]) || !g_ascii_strcasecmp(events[0], events[1]))))
        return fail(error, ERROR_USAGE,
                    "%s takes marker, an EventSource's name, or NAME:START,STOP with two of its "
                    "events, in up to %d bytes; not '%s'.",
                    option, MAX_WINDOW_SOURCE_BYTES, trimmed);
    if (!g_ascii_strcasecmp(trimmed, "marker"))
        *source = (struct window_source){source->scope, true};
    else
        *source = (struct window_source){source->scope, false, g_strdup(parts[0]),
                                         events ? g_strdup(events[0]) : NULL,
                                         events ? g_strdup(events[1]) : NULL};
    return true;
}

bool parse_choice(const char *option, const char *text, const char *const *choices, int *index,
                  GError **error)
{
    g_autofree char *trimmed = value_trimmed(text);

    for (*index = 0; choices[*index]; ++*index) {
        if (!g_ascii_strcasecmp(trimmed, choices[*index]))
            return true;
    }

    g_autofree char *list = g_strjoinv(", ", (char **)choices);

    return fail(error, ERROR_USAGE, "%s takes one of %s; not '%s'.", option, list, trimmed);
}

bool parse_frequency(const char *option, const char *text, int *hz, GError **error)
{
    g_autofree char *number = g_ascii_strdown(text, -1);

    if (g_str_has_suffix(number, "hz"))
        number[strlen(number) - 2] = '\0';
    return (parse_positive(option, g_strchomp(number), hz, NULL) && *hz <= MAX_CPU_HZ) ||
           fail(error, ERROR_USAGE, "%s takes a rate from 1 to %d Hz, not '%s'.", option,
                MAX_CPU_HZ, text);
}

static bool parse_usdt_argument(const char *text, struct usdt_arguments *arguments)
{
    enum {
        LAST_ARGUMENT = 11
    };
    const char *const keys[] = {"size", "type", "length"};
    int32_t *const places[] = {&arguments->size, &arguments->type, &arguments->type_length};
    g_auto(GStrv) pair = g_strsplit(text, "=", 2);
    guint64 number = 0;

    if (g_strv_length(pair) != 2 ||
        !g_ascii_string_to_unsigned(g_strstrip(pair[1]), 10, 0, LAST_ARGUMENT, &number, NULL))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!g_ascii_strcasecmp(g_strstrip(pair[0]), keys[i])) {
            *places[i] = (int32_t)number;
            return true;
        }
    }
    return false;
}

bool parse_usdt(const char *option, const char *text, struct usdt_probe *probe, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    g_auto(GStrv) names = g_strsplit(parts[0] ? parts[0] : "", ":", -1);
    bool is_valid = g_strv_length(names) == 2 && *g_strstrip(names[0]) && *g_strstrip(names[1]);

    if (is_valid)
        *probe = (struct usdt_probe){
            g_strdup(names[0]), g_strdup(names[1]), {NO_ARGUMENT, NO_ARGUMENT, NO_ARGUMENT}};
    /* The JVM's class names end in no NUL, which nobody should have to find out. */
    if (is_valid && !strcmp(names[0], "hotspot") && !strcmp(names[1], "object__alloc"))
        probe->arguments = (struct usdt_arguments){.size = 3, .type = 1, .type_length = 2};
    for (char **part = parts + 1; is_valid && *part; part++)
        is_valid = parse_usdt_argument(*part, &probe->arguments);
    return is_valid || fail(error, ERROR_USAGE,
                            "%s takes PROVIDER:NAME[,size=ARG][,type=ARG][,length=ARG], where ARG "
                            "is from 0 to 11, not '%s'.",
                            option, text);
}
