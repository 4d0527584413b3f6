#include "sleep_points.h"

#include "coreclr/finders.h"
#include "pool_workers.h"
#include "work_map.h"

#define RED_ZONE_BYTES 128
#define MAX_STACK_BYTES (256U << 20)
#define FOREIGN_STACK_BYTES (32U << 10)

static const char *const own_affairs[] = {
    WORK_JIT,        WORK_GC,      WORK_ALLOCATION, WORK_TYPES,
    WORK_ASSEMBLIES, WORK_BINDING, WORK_EXCEPTIONS, NULL};

struct runtime_parts {
    const struct work_map *work; /* NULL if the reasons for waits are not needed */
    uint64_t monitor_wait;       /* where the function of Monitor.Wait starts, or 0 */
};

struct sleep_points {
    const struct source_state *state;
    struct block_points *block_points;
    const struct runtime_parts *parts;
    uint8_t stack[MAX_COPY_BYTES];
};

/* It reads all of the runtime's code, so it is done where the probe points are found. */
static bool find_parts(const struct runtime_code *code, GError **error G_GNUC_UNUSED)
{
    if (!(code->runtime->modes & MODE_REQUESTS))
        return true;

    const struct function *wait =
        program_function_listed(code->program, "Monitor_Wait", QCALL_FROM_NAME);

    wait = wait ? wait : program_function_listed(code->program, "ObjWait", FCALL_FROM_NAME);
    *(struct runtime_parts *)code->found =
        (struct runtime_parts){work_map_of(code->module->image, code->runtime->ops->work_clues),
                               wait ? wait->range.start : 0};
    return true;
}

const struct probe_finders sleep_point_finders = {
    {[RUNTIME_CORECLR] = find_parts, [RUNTIME_MONO] = find_parts}, sizeof(struct runtime_parts)};

struct sleep_points *sleep_points_new(const struct source_state *state)
{
    struct sleep_points *points = g_new(struct sleep_points, 1);

    points->state = state;
    points->block_points = block_points_new(&(struct block_points_options){
        state->stacks, state->catalog, .locks = class_library_locks});
    points->parts = runtime_found(state->runtime, &sleep_point_finders);
    return points;
}

void sleep_points_free(struct sleep_points *points)
{
    block_points_free(points->block_points);
    g_free(points);
}

/* As select_stack does in the kernel. */
static size_t used_bytes(const struct thread_reading *thread, uint64_t start)
{
    uint64_t bytes = MIN(thread->thread_pointer - start, thread->first_frame - start);

    return bytes > MAX_STACK_BYTES ? FOREIGN_STACK_BYTES : MIN(bytes, MAX_COPY_BYTES);
}

/* What the runtime's frames of a sleep are busy with. */
struct runtime_wait {
    enum span_state in_monitor; /* SPAN_RUNNING if they are not of a monitor */
    const char *work;           /* the innermost that is the runtime's own affair, or NULL */
};

static void note_frame(const struct sleep_points *points, const struct stack_step *step,
                       struct runtime_wait *wait)
{
    const struct runtime_parts *parts = points->parts;
    const struct module *module = points->state->runtime->managed->module;
    const struct code_range *function =
        parts->work && step->symbol->kind == SYMBOL_RUNTIME
            ? elf_image_function_at(module->image, step->pc - 1 - module->bias)
            : NULL;
    const char *work = function ? work_map_at(parts->work, function->start) : NULL;

    if (!work)
        return;
    if (!strcmp(work, WORK_LOCKS))
        wait->in_monitor = function->start == parts->monitor_wait ? SPAN_WAIT : SPAN_LOCK;
    else if (!wait->work && g_strv_contains(own_affairs, work))
        wait->work = work;
}

/* Monitor's methods are often inlined, and then only the runtime's frames tell. A wait for the JIT
 * or for one of the runtime's mutexes is no lock of the program's, and gets a frame that says so.
 */
static void explain(const struct sleep_points *points, struct runtime_wait wait,
                    struct sleep_point *point)
{
    struct catalog *catalog = points->state->catalog;
    struct block_point *block = &point->block;

    if (block->state == SPAN_WAIT || block->state == SPAN_SLEEP || block->lock_type)
        return;
    if (wait.in_monitor) {
        block->state = wait.in_monitor;
        block->lock_type = wait.in_monitor == SPAN_LOCK
                               ? catalog_intern(catalog, ID_TYPE, THREADING "Monitor")
                               : 0;
    } else if (wait.work || block->state == SPAN_LOCK) {
        point->is_in_runtime = true;
        block->state = g_strcmp0(wait.work, WORK_GC) ? SPAN_RUNNING : SPAN_COLLECTION;
        block->stack =
            catalog_stack(catalog, block->stack,
                          catalog_intern(catalog, ID_METHOD, wait.work ? wait.work : WORK_OTHER));
    }
}

static void examine_steps(const struct sleep_points *points, struct sleep_point *point)
{
    const GArray *steps = block_points_last_steps(points->block_points);
    const struct stack_step *step = (void *)steps->data;
    struct runtime_wait wait = {0};
    guint at = 0;

    for (; at < steps->len && step[at].symbol->kind != SYMBOL_MANAGED; at++)
        note_frame(points, &step[at], &wait);
    point->is_idle = steps->len && at == steps->len;
    for (; at < steps->len && !point->is_idle; at++)
        point->is_idle =
            step[at].symbol->name && g_str_has_prefix(step[at].symbol->name, POOL_IDLE_FRAME);
    if (!point->is_idle)
        explain(points, wait, point);
}

GBytes *sleep_points_copy_stack(struct sleep_points *points, const struct thread_reading *thread)
{
    uint64_t start = thread->registers.sp - RED_ZONE_BYTES;
    struct cursor copy = memory_prefix(process_memory(points->state->target->process), start,
                                       points->stack, used_bytes(thread, start));

    return g_bytes_new(points->stack, copy.size);
}

struct sleep_point sleep_point_of(struct sleep_points *points, const struct thread_reading *thread,
                                  GBytes *stack, bool may_read_heap)
{
    const struct source_state *state = points->state;
    struct stack_registers registers = thread->registers;
    struct stack_sample sample = {
        registers.pc,
        registers.sp,
        registers.fp,
        registers.sp - RED_ZONE_BYTES,
        cursor_over(g_bytes_get_data(stack, NULL), g_bytes_get_size(stack)),
        .tid = may_read_heap ? thread->tid : 0,
        .is_asleep = may_read_heap,
    };
    struct sleep_point point = {block_points_of_sample(points->block_points, &sample)};

    point.flow = stacks_last_flow(state->stacks);
    examine_steps(points, &point);
    return point;
}

enum span_state sleep_reason(const struct sleep_point *point, const struct thread_reading *thread,
                             bool is_paused)
{
    enum span_state reason =
        block_reason(point->block, &(struct sched_record){.is_paused = is_paused,
                                                          .is_on_disk = thread->is_on_disk,
                                                          .syscall = thread->syscall});

    return point->is_in_runtime && reason == SPAN_SLEEP ? SPAN_WAIT : reason;
}
