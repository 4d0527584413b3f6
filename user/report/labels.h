/* The labels of samples, interned: equal sets have one id, and the empty set has 0. */
#pragma once

#include "name_table.h"

typedef unsigned label_mask; /* 1 << enum label */

struct labels {
    uint64_t tid; /* the thread's label is its id, since its name may come late */
    const char *values[LABEL_COUNT]; /* from the name table; NULL for one that the set lacks */
};

/* What stands for the route of work that has none. */
#define NAME_NO_REQUEST "[outside requests]"

struct label_table;

/* Past this many, samples keep only their other labels. */
#define MAX_WANTED_TRACES 100000

/* Samples are told apart only by the `wanted` labels, since each costs memory. `names` must outlive
 * the arena. */
struct label_table *label_table_new(Arena *arena, struct name_table *names, label_mask wanted);

/* Wants those too. Call it before the first event. */
void label_table_want(struct label_table *table, label_mask more);

bool label_table_lacks_traces(const struct label_table *table);

/* Takes an EVENT_LABELS. */
void label_table_define(struct label_table *table, const struct event_labels *set);

/* The id of the wanted labels of an event. */
uint32_t labels_of_event(struct label_table *table, const struct event *event);

/* The same for its route, wanted or not, and its thread if that is wanted. */
uint32_t labels_route_of_event(struct label_table *table, const struct event *event);

/* "" if it has none. It lasts until the next event. */
const char *labels_trace_of_event(const struct label_table *table, const struct event *event);

/* The id of the set `id` with that label too. */
uint32_t labels_with_thread(struct label_table *table, uint32_t id, uint32_t tid);
uint32_t labels_with(struct label_table *table, uint32_t id, enum label label, const char *value);

const struct labels *labels_at(const struct label_table *table, uint32_t id);
