#include "snapshot_plan.h"

#include <allocbpf/units.h>

void snapshot_plan_init(struct snapshot_plan *plan, const struct snapshot_times *times,
                        struct event_sink sink, void (*say)(const char *text))
{
    *plan = (struct snapshot_plan){
        times->counter, {times->control_path}, !times->has_counter, .sink = sink, .say = say};
}

void snapshot_plan_clear(struct snapshot_plan *plan)
{
    control_file_clear(&plan->file);
    memory_gauge_free(plan->gauge);
}

void snapshot_plan_update(struct snapshot_plan *plan)
{
    g_autofree char *warning =
        plan->file.path ? control_file_look(&plan->file, &plan->counter) : NULL;

    if (!warning)
        return;
    plan->say(warning);
    event_emit(plan->sink, &(struct event){EVENT_WARNING, .time_ns = now_ns(), .warning = warning});
}

bool snapshot_plan_count(struct snapshot_plan *plan)
{
    snapshot_plan_update(plan);

    bool is_due = plan->counter != 0;

    plan->counter -= plan->counter > 0;
    return is_due;
}
