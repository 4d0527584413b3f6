/* What was recorded, and how: of one log, or of several as one. */
#pragma once

#include "name_table.h"
#include "rules.h"

struct process_row {
    uint32_t pid;
    const char *name, *runtime;
    const char *label; /* NAME (PID) */
    uint32_t series;
};

struct recording {
    const struct rules *rules;
    struct name_table *names;
    bool has_settings;
    struct event_settings settings; /* a mode is on if any log has it; `is_exact` if all are */
    struct event_progress progress; /* the sums */
    uint64_t start_ns, end_ns;      /* CLOCK_MONOTONIC; 0 if nothing was recorded */
    uint64_t wall_offset_ns;        /* from that clock to the time since 1970, modulo 2^64 */
    bool is_complete, has_command_exit;
    int command_exit;
    GArray *processes;           /* struct process_row, as each was last */
    GHashTable *process_numbers; /* PID -> its place among those, from 1 */
    GPtrArray *warnings;         /* those of the recorder and of the log reader */
    GPtrArray *gaps;             /* those among them that say that allocations may be missing */
};

/* `rules` and `names` must outlive it. */
void recording_init(struct recording *recording, const struct rules *rules,
                    struct name_table *names);
void recording_clear(struct recording *recording);

void recording_consume(struct recording *recording, const struct event *event);
void recording_warn(struct recording *recording, const char *text);

/* One with NAME_UNKNOWN for a process that the log does not describe. */
const struct process_row *recording_process(const struct recording *recording, uint32_t pid);

/* The part of its time that the rules keep. */
uint64_t recording_kept_from_ns(const struct recording *recording);
uint64_t recording_kept_to_ns(const struct recording *recording);
bool recording_keeps_time(const struct recording *recording, uint64_t time_ns);

/* Cuts a stretch of time down to that part. Returns false if it lies outside. */
bool recording_clip(const struct recording *recording, uint64_t *time_ns, uint64_t *length_ns);
