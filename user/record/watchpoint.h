/* A hardware watchpoint on writes to one word by one thread, with a BPF program for each hit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
