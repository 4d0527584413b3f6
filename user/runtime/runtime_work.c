/* What the runtime's own frames in a CPU sample are busy with. */
#include "runtime.h"
#include "work_map.h"

static const char *work_of(void *context, const struct module *module, uint64_t start,
                           const char *symbol)
{
    const struct runtime *runtime = context;
    const struct work_clues *clues = runtime->ops->work_clues;
    const char *work = module != runtime->managed->module && clues->work_of_module
                           ? clues->work_of_module(module)
                           : NULL;

    /* Such a function's name says more, and its time is seldom the runtime's. */
    if (symbol && !g_strcmp0(work, WORK_LIBRARY))
        return NULL;
    if (!work)
        work = work_map_at(work_map_of(module->image, clues), start);

    const struct work_clue *clue = symbol ? work_clue_for(clues, CLUE_SYMBOL, symbol) : NULL;

    return work ? work : clue ? clue->work : WORK_OTHER;
}

void runtime_tell_work(struct runtime *runtime)
{
    runtime->managed->work_of = work_of;
    runtime->managed->work_context = runtime;
    /* Later, on the main thread, this could keep a hold waiting. */
    if (runtime->modes)
        work_map_of(runtime->managed->module->image, runtime->ops->work_clues);
}

const char *runtime_thread_work(const struct runtime *runtime, const char *thread_name)
{
    const struct work_clue *clue =
        runtime ? work_clue_for(runtime->ops->work_clues, CLUE_THREAD, thread_name) : NULL;

    return clue ? clue->work : NULL;
}
