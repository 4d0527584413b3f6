/* Mono compiles small allocators that move a thread's pointer without calling the runtime. Uprobes
 * cannot reach them, so exact mode either has them turned off or watches that pointer. */
#pragma once

#include "runtime.h"

/* Takes over `environment`, and returns one that turns them off. */
char **mono_turn_off_managed_allocators(char **environment);
bool mono_has_managed_allocators(pid_t pid);

/* As runtime_ops.describe_bump. */
bool mono_describe_bump(const struct runtime *runtime, uint64_t pc, struct bump_site *point);
