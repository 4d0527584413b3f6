/* The processes that the CPU clock has caught. Each is opened at its first sample, and kept until
 * it has ended. */
#pragma once

#include "cpu_records.h"
#include "source.h"

struct cpu_processes;

/* `context` must outlive the result, which the caller owns. */
struct cpu_processes *cpu_processes_new(const struct source_context *context);
void cpu_processes_free(struct cpu_processes *processes);

/* Gives the sample's stack in user space. Returns false if its process is not to be recorded. */
bool cpu_processes_stack(struct cpu_processes *processes, const struct cpu_record *record,
                         uint32_t *stack);

/* A thread is about to free code. */
void cpu_processes_forget_code(struct cpu_processes *processes, pid_t tid);

/* Names what can be named by now, and closes those that have ended, or all of them. */
void cpu_processes_flush(struct cpu_processes *processes, bool is_last);
