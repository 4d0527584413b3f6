/* How much more memory a process can take before it, or its machine, runs out. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

uint64_t memory_room_of(pid_t pid);
