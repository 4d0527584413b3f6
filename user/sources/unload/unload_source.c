/* Keeps names right when a runtime frees code and types. The unloading thread waits in its probe
 * until every source has had the record. */
#include "source.h"
#include "unload_probes.h"

#include <unload.skel.h>

struct unload_state {
    struct source_state base;
    volatile __u64 *handled_ns;
    volatile bool *has_overtaken;
    bool has_warned;
};

SOURCE_PROGRAM(unload_bpf)

static bool arm(void *pointer, GError **error)
{
    struct unload_state *state = pointer;
    struct unload_bpf *program = state->base.source->program;

    state->handled_ns = &program->bss->handled_ns[state->base.target->index];
    state->has_overtaken = &program->bss->has_overtaken[state->base.target->index];
    *state->handled_ns = now_ns();
    *state->has_overtaken = false;
    return source_arm(&state->base, NULL, ALL_ROLES, error);
}

static void consume(void *pointer, const struct record_header *record)
{
    const struct unload_state *state = pointer;

    if (record->kind == RECORD_UNLOAD)
        symbolizer_forget(state->base.target->symbolizer);
    if (record->kind == RECORD_UNLOAD || record->kind == RECORD_RELEASE)
        *state->handled_ns = MAX(*state->handled_ns, record->time_ns);
}

static void flush(void *pointer, bool is_last G_GNUC_UNUSED)
{
    struct unload_state *state = pointer;

    if (state->has_warned || !*state->has_overtaken)
        return;
    state->has_warned = true;
    source_warn_of_gap(&state->base,
                       "it unloaded code or shut down while allocbpf was stopped or starved, so "
                       "some names may be missing or wrong.");
}

static void release(void *state)
{
    *((struct unload_state *)state)->handled_ns = UINT64_MAX; /* nobody need wait */
}

const struct source_ops unload_source = {
    .trait = TRAIT_RUNTIME,
    .allows_delay = true,
    .open = open_program,
    .finders =
        &(const struct probe_finders){
            {[RUNTIME_CORECLR] = unload_find_in_coreclr, [RUNTIME_MONO] = unload_find_in_mono}},
    .state_bytes = sizeof(struct unload_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .release = release,
};
