/* What a log from Mono's own profiler leaves for its reader to work out: what was recorded, which
 * thread is which, and where a sample was. */
#pragma once

#include "log_header.h"
#include "log_names.h"
#include "mono_objects.h"

struct mono_log;

/* Whether Mono's profiler was given that option. */
bool mono_log_has_option(const struct log_header *header, const char *key);

/* Announces the recording, which began at `time_ns` with at least `modes`. `catalog` and `names`
 * must outlive the result, which the caller owns. */
struct mono_log *mono_log_new(const struct log_header *header, uint64_t time_ns, mode_set modes,
                              struct catalog *catalog, struct log_names *names,
                              struct event_sink sink);
void mono_log_free(struct mono_log *log);

struct mono_objects *mono_log_objects(const struct mono_log *log);

/* As event_thread has it. */
uint64_t mono_log_thread(struct mono_log *log, uint64_t thread_in_file);
void mono_log_end_thread(struct mono_log *log, uint64_t thread_in_file);

/* Passes an event on, after the settings if it is the first of its kind. */
void mono_log_emit(struct mono_log *log, const struct event *event);

void mono_log_name_domain(struct mono_log *log, const char *name);

/* A method's code, a helper or a native function. A size of 0 is not known. */
void mono_log_add_code(struct mono_log *log, uint64_t address, uint64_t size, const char *name);

/* Both complete `stack` as they need. The first takes NULL for a record that has none, and then
 * uses `calls`, the stack of its thread's open calls. */
uint32_t mono_log_allocation_stack(struct mono_log *log, struct log_stack *stack, uint32_t calls);
uint32_t mono_log_sample_stack(struct mono_log *log, uint64_t address, struct log_stack *stack);

/* Names what the samples were in, and warns. Returns whether the log should have an end mark. */
bool mono_log_finish(struct mono_log *log, uint64_t time_ns);
