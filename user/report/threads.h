/* Threads and their names. A thread may change its name, and its id may
 * be used again, so a sample belongs to a naming: a thread under one name. A naming has a made-up
 * id, which these functions take wherever they take a thread's. */
#pragma once

#include "name_table.h"

#include <glib.h>

struct threads;

/* `names` must outlive the arena. */
struct threads *threads_new(Arena *arena, struct name_table *names);

/* Takes an EVENT_THREAD_NAME. A thread's first name also holds for the time before it. */
void threads_add_name(struct threads *threads, const struct event *event);

/* The id of the naming of the event's thread at its time, even if no name has come yet. */
uint32_t threads_naming_of(struct threads *threads, const struct event *event);

/* The id of the thread's naming at that time. That of its first is the thread's own if
 * `prefers_own`. */
uint32_t threads_naming_at(const struct threads *threads, uint32_t pid, uint32_t tid,
                           uint64_t time_ns, bool prefers_own);

/* The kernel's id. */
uint32_t threads_real_id(const struct threads *threads, uint32_t tid);

/* A thread's last name; NAME_UNKNOWN if it has none. */
const char *threads_name(const struct threads *threads, uint32_t pid, uint32_t tid);

/* Each of its names in turn, from 0, and then NULL. */
const char *threads_nth_name(const struct threads *threads, uint32_t pid, uint32_t tid, guint n);
