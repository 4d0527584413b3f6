/* What was recorded, and how: of one log, or of several as one. */
#pragma once

#include "labels.h"
#include "process_table.h"
#include "rules.h"
#include "threads.h"

struct recording {
    Arena *arena; /* owns all that it and its analyses keep */
    const struct rules *rules;
    struct name_table *names;
    struct label_table *labels;
    struct threads *threads;
    bool has_settings;
    struct event_settings settings; /* a mode is on if any log has it; MODE_EXACT if all do */
    struct event_progress progress; /* the sums */
    uint64_t start_ns, end_ns;      /* CLOCK_MONOTONIC; 0 if nothing was recorded */
    uint64_t wall_offset_ns;        /* from that clock to the time since 1970, modulo 2^64 */
    uint64_t latest_ns;             /* of any event, for those that have no time */
    struct event_settings log;      /* of the log that is being read */
    uint64_t log_wall_offset_ns;    /* and its own such offset */
    bool is_complete, is_damaged, has_command_exit;
    int command_exit;
    bool follows_activity; /* a format shows what happened when */
    bool keeps_graphs;     /* one has each object of a heap snapshot */
    bool keeps_facts;      /* and one lets its reader select */
    struct fact_store *fact_store;
    struct process_table *process_table;
    GArray *processes;   /* its rows */
    GPtrArray *warnings; /* those of the recorder and of the log reader */
    GPtrArray *gaps;     /* those among them that say that allocations may be missing */
};

/* `rules` must outlive it. The caller frees its arena. */
void recording_init(struct recording *recording, const struct rules *rules);

/* Returns the event as the analyses take it: with a time if it needs one, and with the key of its
 * process as its `pid`. That is `event` itself, or else `copy`. */
const struct event *recording_consume(struct recording *recording, const struct event *event,
                                      struct event *copy);
void recording_warn(struct recording *recording, const char *text);

/* A view of its names and stacks, as they are known now. */
const struct name_table *recording_names(const struct recording *recording, enum spelling spelling);

/* One with NAME_UNKNOWN for a process that the log does not describe. */
const struct process_row *recording_process(const struct recording *recording, uint32_t key);

/* The PID to show. */
uint32_t recording_pid(const struct recording *recording, uint32_t key);

/* The time that one CPU sample stands for. */
uint64_t recording_cpu_period_ns(const struct recording *recording);

/* The part of its time that the rules keep. */
uint64_t recording_kept_from_ns(const struct recording *recording);
uint64_t recording_kept_to_ns(const struct recording *recording);
bool recording_keeps_time(const struct recording *recording, uint64_t time_ns);

/* Cuts a stretch of time down to that part. Returns false if it lies outside. */
bool recording_clip(const struct recording *recording, uint64_t *time_ns, uint64_t *length_ns);
