/* Tells whether a target crashed or was killed, so that its last segments can be kept. */
#include "crash_records.h"
#include "source.h"

#include <bpf/bpf.h>
#include <crash.skel.h>
#include <signal.h>

SOURCE_PROGRAM(crash_bpf)

static int fates_of(const struct source_state *state)
{
    return bpf_map__fd(((struct crash_bpf *)state->source->program)->maps.fates);
}

static bool arm(void *pointer, GError **error)
{
    struct source_state *state = pointer;
    struct crash_bpf *program = state->source->program;

    bpf_map_update_elem(fates_of(state), &state->pid, &(struct process_fate){0}, BPF_ANY);
    return source_arm_tracepoint(program->progs.on_thread_exit, &program->links.on_thread_exit,
                                 error);
}

/* NULL for a signal that only asks a process to end. */
static const char *crash_of(struct process_fate fate)
{
    static const char *const crashes[] = {
        [SIGILL] = "it crashed with SIGILL",
        [SIGTRAP] = "it crashed with SIGTRAP",
        [SIGABRT] = "it crashed with SIGABRT, as after an unhandled exception",
        [SIGBUS] = "it crashed with SIGBUS",
        [SIGFPE] = "it crashed with SIGFPE",
        [SIGKILL] = "it was killed with SIGKILL",
        [SIGSEGV] = "it crashed with SIGSEGV",
        [SIGSYS] = "it was killed with SIGSYS, for a forbidden system call",
    };

    if (fate.is_out_of_memory)
        return "it was killed by the kernel, for being out of memory (OOM)";
    return fate.signal < G_N_ELEMENTS(crashes) ? crashes[fate.signal] : NULL;
}

static void flush(void *pointer, bool is_last)
{
    struct source_state *state = pointer;
    struct process_fate fate;

    if (is_last && !bpf_map_lookup_elem(fates_of(state), &state->pid, &fate))
        state->target->crash = crash_of(fate);
}

static void release(void *pointer)
{
    struct source_state *state = pointer;

    bpf_map_delete_elem(fates_of(state), &state->pid);
}

const struct source_ops crash_source = {
    .modes = ALL_MODES,
    .is_for_segments = true,
    .allows_delay = true,
    .open = open_program,
    .arm = arm,
    .flush = flush,
    .release = release,
};
