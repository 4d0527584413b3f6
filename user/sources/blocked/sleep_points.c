#include "sleep_points.h"

#include "coreclr/finders.h"
#include "pool_workers.h"
#include "work_map.h"

#define RED_ZONE_BYTES 128
#define MAX_STACK_BYTES (256U << 20)
#define FOREIGN_STACK_BYTES (32U << 10)

/* The runtime's code for monitors. */
struct monitor_code {
    const struct work_map *work; /* NULL if the reasons for waits are not needed */
    uint64_t wait;               /* where the function of Monitor.Wait starts, or 0 */
};

struct sleep_points {
    const struct source_state *state;
    struct block_points *block_points;
    const struct monitor_code *monitors;
    uint8_t stack[MAX_COPY_BYTES];
};

/* It reads all of the runtime's code, so it is done where the probe points are found. */
static bool find_monitors(const struct runtime_code *code, GError **error G_GNUC_UNUSED)
{
    if (!(code->runtime->modes & MODE_REQUESTS))
        return true;

    const struct function *wait =
        program_function_listed(code->program, "Monitor_Wait", QCALL_FROM_NAME);

    wait = wait ? wait : program_function_listed(code->program, "ObjWait", FCALL_FROM_NAME);
    *(struct monitor_code *)code->found =
        (struct monitor_code){work_map_of(code->module->image, code->runtime->ops->work_clues),
                              wait ? wait->range.start : 0};
    return true;
}

const struct probe_finders sleep_point_finders = {
    {[RUNTIME_CORECLR] = find_monitors, [RUNTIME_MONO] = find_monitors},
    sizeof(struct monitor_code)};

struct sleep_points *sleep_points_new(const struct source_state *state)
{
    struct sleep_points *points = g_new(struct sleep_points, 1);

    points->state = state;
    points->block_points = block_points_new(&(struct block_points_options){
        state->stacks, state->catalog, .locks = class_library_locks});
    points->monitors = runtime_found(state->runtime, &sleep_point_finders);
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

/* SPAN_RUNNING if that frame is not of the code for monitors. */
static enum span_state monitor_state(const struct sleep_points *points,
                                     const struct stack_step *step)
{
    const struct monitor_code *monitors = points->monitors;
    const struct module *module = points->state->runtime->managed->module;
    const struct code_range *function =
        monitors->work && step->symbol->kind == SYMBOL_RUNTIME
            ? elf_image_function_at(module->image, step->pc - 1 - module->bias)
            : NULL;

    if (!function || g_strcmp0(work_map_at(monitors->work, function->start), WORK_LOCKS) != 0)
        return SPAN_RUNNING;
    return function->start == monitors->wait ? SPAN_WAIT : SPAN_LOCK;
}

/* Monitor's methods are often inlined, and then only the runtime's frames tell. */
static void examine_steps(const struct sleep_points *points, struct sleep_point *point)
{
    const GArray *steps = block_points_last_steps(points->block_points);
    const struct stack_step *step = (void *)steps->data;
    struct block_point *block = &point->block;
    bool is_told = block->state == SPAN_WAIT || block->lock_type;
    enum span_state in_monitor = SPAN_RUNNING;
    guint at = 0;

    for (; at < steps->len && step[at].symbol->kind != SYMBOL_MANAGED; at++) {
        enum span_state state = is_told ? SPAN_RUNNING : monitor_state(points, &step[at]);

        in_monitor = state ? state : in_monitor;
    }
    block->state = in_monitor ? in_monitor : block->state;
    if (in_monitor == SPAN_LOCK)
        block->lock_type = catalog_intern(points->state->catalog, ID_TYPE, THREADING "Monitor");
    point->is_idle = steps->len && at == steps->len;
    for (; at < steps->len && !point->is_idle; at++)
        point->is_idle =
            step[at].symbol->name && g_str_has_prefix(step[at].symbol->name, POOL_IDLE_FRAME);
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
