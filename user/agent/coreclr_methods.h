/* Which of CoreCLR's methods match, by their metadata. `info` is an ICorProfilerInfo3. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For each module, once it is loaded. */
void methods_note_module(void *info, uintptr_t module);

bool method_matches(void *info, uintptr_t function);

/* Whether precompiled code of that method could have a matching one in it. */
bool method_may_hide_match(void *info, uintptr_t function);

/* Marks it NoInlining, which also keeps the compiler from making tail calls and loops of its calls.
 */
void method_keep_frame(void *info, uintptr_t function);
