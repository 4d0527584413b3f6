#include "coverage_check.h"

#include <inttypes.h>

#define READING_ATTEMPTS 3

struct reading {
    uint64_t counted_bytes, seen_bytes; /* by the runtime, and by the probes */
};

struct coverage_check {
    const struct exact_context *exact;
    struct reading first, last;
    bool has_first;
    uint64_t guessed_bytes; /* what BPF has added beyond the true sizes */
    uint64_t most_threads, gcs, full_gcs;
};

static uint64_t seen_bytes(const struct coverage_check *check)
{
    const struct exact_context *exact = check->exact;
    uint64_t bytes;

    per_cpu_sum(bpf_map__fd(exact->program->maps.seen_bytes), exact->base.target->index, &bytes, 1);
    return bytes - check->guessed_bytes;
}

/* The probes' sums are read outside the runtime's, so that they cover at least the same time. */
void coverage_check_read(struct coverage_check *check)
{
    const struct runtime *runtime = check->exact->base.runtime;
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_bytes));

    for (int i = 0; runtime->has_counters && i < READING_ATTEMPTS; i++) {
        struct reading reading = {.seen_bytes = seen_bytes(check)};

        if (!runtime->ops->read_counters(runtime, threads, &reading.counted_bytes))
            continue;
        check->first = check->has_first ? check->first : reading;
        check->has_first = true;
        check->last = (struct reading){reading.counted_bytes, seen_bytes(check)};
        check->most_threads = MAX(check->most_threads, threads->len);
        return;
    }
}

struct coverage_check *coverage_check_new(const struct exact_context *exact)
{
    struct coverage_check *check = g_new0(struct coverage_check, 1);

    check->exact = exact;
    coverage_check_read(check);
    return check;
}

void coverage_check_note_gc(struct coverage_check *check, const struct gc_record *record)
{
    if (record->step != GC_COLLECTION_BEGIN)
        return;
    check->gcs++;
    check->full_gcs += record->generation == check->exact->base.runtime->oldest_generation;
}

void coverage_check_note_bump(struct coverage_check *check, uint64_t size_bytes)
{
    check->guessed_bytes += MAX_BUMP_BYTES - MIN(size_bytes, MAX_BUMP_BYTES);
}

/* Each thread's count can be off by a buffer in either reading, and a background GC counts what was
 * left in each buffer. A thread that we attach to may also be past the probes with an object. In a
 * process that is seen neither to allocate nor to collect, none of that can happen. */
static uint64_t tolerance_of(const struct coverage_check *check, uint64_t seen)
{
    const struct exact_context *exact = check->exact;
    bool is_attached = !exact->base.context->is_launch;

    if (!seen && !check->gcs)
        return 0;
    return check->most_threads * ((2 + check->full_gcs) * exact->base.runtime->buffer_bytes +
                                  (is_attached ? exact->shared->largest_bytes : 0));
}

void coverage_check_conclude(const struct coverage_check *check)
{
    uint64_t seen = check->last.seen_bytes - check->first.seen_bytes;
    uint64_t counted =
        check->last.counted_bytes - MIN(check->first.counted_bytes, check->last.counted_bytes);

    if (counted > seen + tolerance_of(check, seen))
        source_warn_of_gap(&check->exact->base,
                           "its runtime counted %" PRIu64 " bytes where the probes saw %" PRIu64
                           ", so allocations are missing. Detach any debugger from it, or else "
                           "report this as a bug.",
                           counted, seen);
}
