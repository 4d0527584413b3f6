#include "loaded_names.h"

#include <allocbpf/units.h>

#define REST_PER_WORK 50

static void emit(void *context, bool is_type, const char *name)
{
    const struct loaded_names *names = context;

    event_emit(names->sink, &(struct event){EVENT_LOADED, (uint32_t)names->target->pid,
                                            .time_ns = now_ns(), .loaded = {is_type, name}});
}

void loaded_names_list(struct loaded_names *names)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    symbolizer_list_loaded(names->target->symbolizer, emit, names);
    names->due_ns = now_ns() + REST_PER_WORK * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

void loaded_names_list_if_due(struct loaded_names *names)
{
    if (now_ns() >= names->due_ns)
        loaded_names_list(names);
}
