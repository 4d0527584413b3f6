/* What the agents of --calls and the recorder agree on. An agent fires the USDT probe
 * allocbpf:hook, with a step and the runtime's handle for a method. */
#pragma once

/* In a launched command's environment: the patterns, one to a line. */
#define HOOK_PATTERNS_VARIABLE "ALLOCBPF_CALLS"

#define HOOK_CORECLR_CLASS "{8e1b7a52-64c3-4d0f-9b1e-a110cb9f0001}"

/* Numbers, since assembly uses them too. */
#define HOOK_ENTER 0
#define HOOK_LEAVE 1
#define HOOK_THROWN 2 /* an exception has left the method */
#define HOOK_GAUGE 3  /* another hook follows at once, so the time up to that is a probe's cost */
#define HOOK_EXIT 4   /* BPF's own: the thread ends */
