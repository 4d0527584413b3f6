/* Applies the filters and the patterns to ignore. That happens when tables are made and not as
 * events come, since a name may come late. */
#pragma once

#include "patterns.h"
#include "recording.h"
#include "sites.h"
#include "threads.h"

struct sieve;

struct ignored_row {
    const char *pattern;
    struct amount amount;
};

/* An event's key. Its thread is left out unless the rules ask about threads, to save memory. */
struct site_key sieve_key_of(const struct rules *rules, const struct event *event);

/* Leaves of `key` only the type and what the rules ask about. */
struct site_key sieve_least_key(const struct rules *rules, struct site_key key);

/* Both must outlive the result, which the caller owns. */
struct sieve *sieve_new(const struct recording *recording, const struct threads *threads);
void sieve_free(struct sieve *sieve);

bool sieve_keeps_process(struct sieve *sieve, uint32_t pid);
bool sieve_keeps_thread(struct sieve *sieve, uint32_t pid, uint32_t tid);
bool sieve_keeps_type(struct sieve *sieve, uint32_t type);
bool sieve_keeps(struct sieve *sieve, struct site_key key);

struct site_filter sieve_filter(struct sieve *sieve);

/* A site_filter for allocations. It adds up what each pattern to ignore was the first to match. */
bool sieve_sift(void *sieve, struct site_key key, struct amount amount);

/* A struct ignored_row for each such pattern. */
const GArray *sieve_ignored(const struct sieve *sieve);

/* Whether the filters for processes and threads keep it, and no pattern ignores it. */
bool sieve_keeps_for_any_code(struct sieve *sieve, struct site_key key);

/* Whether the filters drop it only for a name that the log lacks, which might have matched. */
bool sieve_might_keep(struct sieve *sieve, struct site_key key);

/* What a filter's pattern has matched so far, in the processes that are kept. */
enum pattern_result sieve_result(const struct sieve *sieve, enum filter filter, guint pattern);
