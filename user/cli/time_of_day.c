#include "time_of_day.h"

#include "saturate.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>

#define NS_PER_DAY (86400 * NS_PER_S)
#define SOME_DAY "2000-01-01"
#define LAST_YEAR 2200

bool time_of_day_parse(const char *option, const char *text, struct time_of_day *time,
                       GError **error)
{
    g_autofree char *upper = g_ascii_strup(text, -1);
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(?:(\\d{4}-\\d\\d-\\d\\d)[T ]+)?(\\d\\d?):(\\d\\d)(:\\d\\d(?:\\.\\d{1,9})?)?"
        " *(?:UTC|Z|([+-]\\d\\d(?::?\\d\\d)?))?()$",
        upper, G_REGEX_RAW, 0);
    g_autofree char *whole =
        g_strv_length(parts) < 6
            ? NULL
            : g_strdup_printf("%sT%s%s:%s%s%s", *parts[1] ? parts[1] : SOME_DAY,
                              parts[2][1] ? "" : "0", parts[2], parts[3],
                              *parts[4] ? parts[4] : ":00", *parts[5] ? parts[5] : "Z");
    g_autoptr(GDateTime) date = whole ? g_date_time_new_from_iso8601(whole, NULL) : NULL;

    if (!date || g_date_time_to_unix(date) < 0 || g_date_time_get_year(date) > LAST_YEAR)
        return fail(error, ERROR_USAGE,
                    "%s takes a time such as 30s, or a time of day such as 03:12 or "
                    "2027-01-31T03:12:30Z, not '%s'.",
                    option, text);

    uint64_t ns = (uint64_t)g_date_time_to_unix(date) * NS_PER_S +
                  (uint64_t)g_date_time_get_microsecond(date) * NS_PER_US;

    *time = (struct time_of_day){true, *parts[1], *parts[1] ? ns : ns % NS_PER_DAY};
    return true;
}

struct time_range *time_range_new(const struct rules *rules, struct time_of_day from,
                                  struct time_of_day to)
{
    struct time_range range = {from, to, *rules};

    /* Analyses ask at the start whether there are bounds. */
    range.rules.from_ns += from.is_set;
    range.rules.to_ns += to.is_set ? INT64_MAX : 0;
    return g_memdup2(&range, sizeof(range));
}

static uint64_t first_after(uint64_t wall_ns, struct time_of_day time)
{
    return wall_ns + NS_PER_DAY - (wall_ns + NS_PER_DAY - time.ns) % NS_PER_DAY;
}

static void set_date(struct time_of_day *time, uint64_t first_ns, uint64_t last_ns)
{
    if (!time->is_set || time->has_date)
        return;

    uint64_t later_ns = first_after(last_ns, *time), ns = saturating_span(NS_PER_DAY, later_ns);

    time->ns = ns < first_ns && later_ns - last_ns < first_ns - ns ? later_ns : ns;
    time->has_date = true;
}

void time_range_set_dates(struct time_range *range, uint64_t first_wall_ns, uint64_t last_wall_ns)
{
    struct time_of_day *from = &range->from, *to = &range->to;

    if (from->is_set && !from->has_date && to->has_date)
        *from = (struct time_of_day){true, true,
                                     saturating_span(NS_PER_DAY, first_after(to->ns, *from))};
    set_date(from, first_wall_ns, last_wall_ns);
    if (from->is_set && to->is_set && !to->has_date)
        *to = (struct time_of_day){true, true, first_after(from->ns, *to)};
    set_date(to, first_wall_ns, last_wall_ns);
    range->rules.from_wall_ns = from->ns;
}

bool time_range_excludes(const struct time_range *range, uint64_t begin_wall_ns,
                         uint64_t end_wall_ns)
{
    /* A bound from the start needs the start. */
    return (range->to.is_set && begin_wall_ns >= range->to.ns) ||
           (range->from.is_set && end_wall_ns <= range->from.ns &&
            (range->to.is_set || !range->rules.to_ns));
}

/* A time between two logs is the start of the later one. */
static void place(uint64_t *time_ns, struct time_of_day time, const struct event *settings)
{
    uint64_t wall_ns = settings->settings.wall_time_ms * NS_PER_MS;

    if (!*time_ns || wall_ns <= time.ns)
        *time_ns = settings->time_ns + saturating_span(wall_ns, time.ns);
    else
        *time_ns = MIN(*time_ns, settings->time_ns);
}

static void consume(void *consumer, const struct event *event)
{
    struct time_range *range = consumer;

    event_emit(range->next, event);
    if (event->kind == EVENT_SETTINGS) {
        place(&range->from_ns, range->from, event);
        place(&range->to_ns, range->to, event);
    } else if (event->kind != EVENT_PROCESS) {
        return;
    }

    uint64_t start_ns = range->recording->start_ns;

    if (start_ns && range->from.is_set)
        range->rules.from_ns = saturating_span(start_ns, range->from_ns);
    if (start_ns && range->to.is_set)
        range->rules.to_ns = MAX(saturating_span(start_ns, range->to_ns), 1);
}

struct event_sink time_range_sink(struct time_range *range)
{
    return range->from.is_set || range->to.is_set ? (struct event_sink){consume, range}
                                                  : range->next;
}
