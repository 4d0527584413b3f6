/* A GC moves locks, so each is known by a mark: a word that is its own and stays the same. */
#pragma once

#include "sched_records.h"
#include "target.h"

#define THREADING "System.Threading."

/* The mark of the lock at `address`, or 0. Adds its type's path to the MARK_PATHS `paths`. */
uint64_t lock_mark_at(const struct target *target, struct mark_path *paths, const char *type,
                      uint64_t address);
