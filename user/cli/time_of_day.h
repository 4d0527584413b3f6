/* --from and --to as times of day. The rules count from the start of the recording, on a clock that
 * leaves out the time between logs, so they are brought up to date as each log begins. */
#pragma once

#include "recording.h"

struct time_of_day {
    bool is_set, has_date;
    uint64_t ns; /* since 1970, or without a date since midnight; in UTC */
};

/* 03:12, 03:12:30.5, 2027-01-31 03:12, 2027-01-31T03:12:30Z, or with an offset such as +02:00. */
bool time_of_day_parse(const char *option, const char *text, struct time_of_day *time,
                       GError **error);

struct time_range {
    struct time_of_day from, to;
    struct rules rules;
    const struct recording *recording; /* that has those rules. The caller sets it, and the next */
    struct event_sink next;
    uint64_t from_ns, to_ns; /* on the events' clock; 0 before the first log */
};

/* The caller frees the result. */
struct time_range *time_range_new(const struct rules *rules, struct time_of_day from,
                                  struct time_of_day to);

/* Gives each bound the last day on which it falls among logs that began in that time. */
void time_range_set_dates(struct time_range *range, uint64_t first_wall_ns, uint64_t last_wall_ns);

/* Whether a log of that time is of no use. */
bool time_range_excludes(const struct time_range *range, uint64_t begin_wall_ns,
                         uint64_t end_wall_ns);

struct event_sink time_range_sink(struct time_range *range);
