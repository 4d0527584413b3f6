/* Native memory that is still held, by stack. See docs/internals/native.md. */
#include "block_book.h"
#include "glibc_heap.h"
#include "malloc_probes.h"
#include "native_pacer.h"

#include <allocbpf/error.h>
#include <native.skel.h>

#define REST_PER_REPORT 200
#define MAX_SEARCHES 3

struct native_state {
    struct source_state base;
    GArray *probes;
    struct native_pacer *pacer;
    struct glibc_heap *heap;
    unsigned searches; /* for it, after the first */
    struct block_book *book;

    bool has_first;
    uint64_t first_bytes; /* that the allocator had given out */
    struct block_weights weights;
    uint32_t unbroken_interval; /* in which every free has been seen, or UINT32_MAX */
    uint64_t next_report_ns;
};

SOURCE_PROGRAM(native_bpf)

static void warn_of_other_allocator(const struct source_state *state, const struct module *libc)
{
    struct process *process = state->target->process;
    const GArray *mappings = process_mappings(process);

    for (guint i = 0; i < mappings->len; i++) {
        const struct module *module =
            process_module_at(process, g_array_index(mappings, struct mapping, i).range.start);

        if (module && module != libc && !g_str_has_prefix(module->name, "ld-") &&
            elf_image_export(module->image, "malloc")) {
            source_warn(state,
                        "%s has a malloc of its own, whose blocks --native does not see. The "
                        "line on memory still counts them.",
                        module->name);
            return;
        }
    }
}

/* A launched Mono has its runtime before its C library. */
static bool check_process(const struct record_config *config G_GNUC_UNUSED, struct process *process,
                          GError **error)
{
    return process_module_exporting(process, "fork") ||
           fail(error, ERROR_FAILED,
                "it has loaded no C library, whose malloc --native watches.\nLeave that out.");
}

static const struct module *glibc_of(const struct native_state *state)
{
    return process_module_exporting(state->base.target->process, "gnu_get_libc_version");
}

static bool arm(void *pointer, GError **error)
{
    struct native_state *state = pointer;
    struct process *process = state->base.target->process;
    const struct module *libc = glibc_of(state);
    struct native_bpf *program = state->base.source->program;

    state->probes = g_array_new(false, false, sizeof(struct probe));
    if (!libc || !malloc_find_probes(libc, state->probes))
        return fail(error, ERROR_FAILED,
                    "--native needs glibc's malloc, which was not found in it.\nLeave that out: "
                    "any recording shows how large the native heap is.");
    state->heap = glibc_heap_new(process, libc);
    state->book = block_book_new();
    state->has_first = glibc_heap_used_bytes(state->heap, &state->first_bytes);

    struct probe_set_options options = source_probes(&state->base, NULL, 1U << PROBE_MAPPING);

    options.probes = state->probes;
    state->base.probes = probe_set_new_armed(state->base.context->uprobes, &options, error);
    state->pacer =
        state->base.probes
            ? native_pacer_start(&state->base, state->probes,
                                 &program->bss->spent_ns[state->base.target->index], error)
            : NULL;
    warn_of_other_allocator(&state->base, libc);
    return state->pacer;
}

static void consume(void *pointer, const struct record_header *header)
{
    struct native_state *state = pointer;
    const struct block_record *record = (const struct block_record *)header;

    if (header->kind == RECORD_FREE)
        block_book_remove(state->book, record->address);
    if (header->kind != RECORD_BLOCK)
        return;

    struct block block = {record->address, record->bytes, .interval = record->interval,
                          .is_mapped = record->is_mapped};

    struct block *own = block_book_add(state->book, block);
    const struct stack_sample sample = stack_sample_of(header, record->registers);

    if (!own)
        return;
    own->stack = stacks_to_leaf(state->base.stacks, &sample, NULL);
    own->labels = stacks_last_flow(state->base.stacks).route;
}

static bool is_held(void *pointer, const struct block *block)
{
    struct native_state *state = pointer;

    return (!block->is_mapped && block->interval == state->unbroken_interval) ||
           glibc_heap_has_block(state->heap, block->address, block->bytes, block->is_mapped);
}

/* The allocator sets itself up at its first call, which in a launch may come after arming. All that
 * it has given out since is then growth. */
static void find_heap_again(struct native_state *state)
{
    const struct module *libc = glibc_of(state);

    if (!libc || glibc_heap_is_found(state->heap) || state->searches++ >= MAX_SEARCHES)
        return;
    glibc_heap_free(state->heap);
    state->heap = glibc_heap_new(state->base.target->process, libc);
    state->has_first = glibc_heap_is_found(state->heap) && state->base.context->is_launch;
    state->first_bytes = 0;
}

static void flush(void *pointer, bool is_last)
{
    struct native_state *state = pointer;
    uint64_t time_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), used_bytes = 0;
    bool is_in_gap = false;

    if (!is_last && time_ns < state->next_report_ns)
        return;

    g_autoptr(GArray) gaps = native_pacer_gaps(state->pacer, &is_in_gap);
    bool is_whole = gaps->len == 1 && !is_in_gap && !uprobes_lost(state->base.context->uprobes);

    state->unbroken_interval = is_whole ? 0 : UINT32_MAX;
    if (!process_is_gone(state->base.target->process)) {
        find_heap_again(state);
        block_book_keep_if(state->book, is_held, state);
    }
    if (!is_whole && state->has_first && glibc_heap_used_bytes(state->heap, &used_bytes)) {
        state->weights.has_growth = true;
        state->weights.growth_bytes = used_bytes - MIN(state->first_bytes, used_bytes);
    }
    state->weights.gaps = gaps;
    state->weights.unknown_stack = stacks_unknown(state->base.catalog);
    block_book_report(state->book, &state->weights,
                      &(struct event){EVENT_NATIVE, state->base.pid, state->base.pid, time_ns},
                      state->base.sink, is_last);
    state->next_report_ns =
        time_ns + REST_PER_REPORT * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

static void disarm(void *state)
{
    native_pacer_stop(((struct native_state *)state)->pacer);
}

static void release(void *pointer)
{
    struct native_state *state = pointer;

    native_pacer_free(state->pacer);
    block_book_free(state->book);
    glibc_heap_free(state->heap);
    g_array_unref(state->probes);
}

const struct source_ops native_source = {
    .modes = MODE_NATIVE,
    .open = open_program,
    .check_process = check_process,
    .state_bytes = sizeof(struct native_state),
    .arm = arm,
    .consume = consume,
    .flush = flush,
    .disarm = disarm,
    .release = release,
};
