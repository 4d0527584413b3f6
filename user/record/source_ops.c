#include "source_ops.h"

static bool serves(const struct source_ops *ops, mode_set modes)
{
    return (modes & ops->modes || modes_have(modes, ops->trait)) && !(modes & ops->unless);
}

bool sources_want_first(source_list sources, mode_set modes)
{
    for (source_list each = sources; *each; each++) {
        if ((each == sources || (*each)->uses == *sources) && serves(*each, modes))
            return true;
    }
    return false;
}

bool sources_check_process(source_list sources, const struct record_config *config,
                           struct process *process, GError **error)
{
    for (; sources && *sources; sources++) {
        if ((*sources)->check_process && sources_want_first(sources, config->modes) &&
            !(*sources)->check_process(config, process, error))
            return false;
    }
    return true;
}

char **sources_prepare_launch(source_list sources, const struct record_config *config,
                              char **environment, GError **error)
{
    environment = runtime_prepare_launch(environment);
    for (; environment && *sources; sources++) {
        if ((*sources)->prepare_launch && sources_want_first(sources, config->modes) &&
            !(*sources)->prepare_launch(config, &environment, error))
            g_clear_pointer(&environment, g_strfreev);
    }
    return environment;
}

GPtrArray *sources_finders(source_list sources, mode_set modes)
{
    GPtrArray *finders = g_ptr_array_new();

    for (; *sources; sources++) {
        if ((*sources)->finders && sources_want_first(sources, modes))
            g_ptr_array_add(finders, (void *)(*sources)->finders);
    }
    return finders;
}
