/* Applies the filters and the patterns to ignore. That happens when tables are made and not as
 * events come, since a name may come late. */
#pragma once

#include "amount.h"
#include "patterns.h"
#include "site_key.h"

struct filter;

struct ignored_row {
    const char *pattern;
    struct amount amount;
};

/* Leaves of `key` only the type and what the rules ask about, to save memory. */
struct site_key filter_least_key(const struct rules *rules, struct site_key key);

/* `recording` must outlive the arena. */
struct filter *filter_new(Arena *arena, const struct recording *recording);

bool filter_keeps_process(struct filter *filter, uint32_t pid);
bool filter_keeps_thread(struct filter *filter, uint32_t pid, uint32_t tid);
bool filter_keeps_route(struct filter *filter, struct site_key key); /* and its process */
bool filter_keeps_type(struct filter *filter, uint32_t type);
bool filter_keeps(struct filter *filter, struct site_key key);

/* If the filters keep it but a pattern ignores it, adds `amount` to that pattern's row. */
void filter_count_ignored(struct filter *filter, struct site_key key, struct amount amount);

/* A struct ignored_row for each pattern to ignore. */
const GArray *filter_ignored(const struct filter *filter);

/* Whether the filters for processes, threads and routes keep it, and no pattern ignores it. */
bool filter_keeps_for_any_code(struct filter *filter, struct site_key key);

/* Whether the filters drop it only for a name that the log lacks, which might have matched, or for
 * one that is below a resumption. */
bool filter_might_keep(struct filter *filter, struct site_key key);

/* What a pattern has matched so far, in the processes that are kept. */
enum pattern_result filter_result(const struct filter *filter, enum filter_kind kind,
                                  guint pattern);
