/* The processes of a recording. Several may have had one PID: after an exec, when it was used
 * again, or in merged logs. So the analyses know a process by a key, which is what every `pid` in
 * them holds. The first process with a PID has that PID as its key. */
#pragma once

#include "name_table.h"

#include <glib.h>

struct process_row {
    uint32_t key, pid;
    const char *name, *runtime;
    const char *label; /* NAME (PID) */
    uint32_t series;   /* the last that has it */
    const char *home[HOME_LABELS];
};

struct process_table;

/* `names` must outlive the arena. */
struct process_table *process_table_new(Arena *arena, struct name_table *names);

/* Each struct process_row as it was last, in the order in which they came. */
GArray *process_table_rows(const struct process_table *table);

/* Takes an EVENT_PROCESS in a log with those settings, and returns its key. */
uint32_t process_table_add(struct process_table *table, const struct event_settings *settings,
                           const struct event *event);

/* Takes an EVENT_HOME that has its process's key. */
void process_table_add_home(struct process_table *table, const struct event *event);

/* The key for any other event of that series of logs. */
uint32_t process_table_key(const struct process_table *table, uint32_t series,
                           const struct event *event);

/* NULL for a process that no log describes. */
const struct process_row *process_table_find(const struct process_table *table, uint32_t key);
