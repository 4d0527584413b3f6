/* What both agents of --calls share. */
#pragma once

#include <allocbpf/call_pattern.h>
#include <allocbpf/cpu.h>
#include <allocbpf/hooks.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define MAX_TYPE_NESTING 16

extern const char *hook_patterns;

/* Sets those, and returns false if there are none. */
bool hooks_start(void);

/* Lets the recorder gauge a probe's cost. It does that once, and must come after the arming. */
void hooks_greet(void);

/* It changes no register, since CoreCLR's code calls it in the middle of its own. */
KEEPS_REGISTERS void hooks_fire(uintptr_t method, uintptr_t step);
