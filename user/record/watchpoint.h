/* The CPU's debug registers, with a BPF program for each hit. A watchpoint is on writes to one word
 * by one thread, and a breakpoint on an instruction in all of a process's threads, later ones too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct watchpoint {
    int event_fd, link_fd;
};

#define NO_WATCHPOINT ((struct watchpoint){-1, -1})

/* It starts disabled. `target` goes into the program's cookie. Returns false and sets errno. */
bool watchpoint_open(struct watchpoint *watchpoint, uint32_t tid, uint64_t address, int program_fd,
                     unsigned target);
void watchpoint_close(struct watchpoint *watchpoint);

/* Disables it, and returns how often it was hit. */
uint64_t watchpoint_stop(const struct watchpoint *watchpoint);

/* Some virtual machines accept a watchpoint, and never report a hit. */
bool watchpoints_work(void);

/* The first watchpoint on a machine takes tens of milliseconds to open. Others are quick while this
 * one, which the caller closes, is open. Returns -1 unless they work. */
int watchpoints_prepare(void);

/* It starts closed. The caller owns the result. */
struct breakpoint *breakpoint_new(pid_t pid, uint64_t address, int program_fd);
void breakpoint_free(struct breakpoint *breakpoint);

/* One that is open, even if disabled, adds about 0.7 us to each context switch of those threads.
 * It opens disabled, unless it is open already. Returns false and sets errno on failure. */
bool breakpoint_open(struct breakpoint *breakpoint);
void breakpoint_close(struct breakpoint *breakpoint);

/* These do nothing if it is so already, and then the second returns false. */
void breakpoint_set(struct breakpoint *breakpoint, bool is_enabled);
bool breakpoint_move(struct breakpoint *breakpoint, uint64_t address);

/* What a hit takes from a thread, without its program. It is measured now. */
double breakpoint_cost_ns(void);
