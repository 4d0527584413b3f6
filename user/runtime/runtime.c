#include "runtime.h"

#include <allocbpf/error.h>

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    if (runtime->managed)
        runtime->managed->ops->free(runtime->managed);
    g_clear_pointer(&runtime->probes, g_array_unref);
    g_hash_table_unref(runtime->found);
    g_free(runtime->description);
    g_free(runtime);
}

bool runtime_run_finders(struct runtime_code code, GError **error)
{
    struct runtime *runtime = code.runtime;
    const GPtrArray *all = g_steal_pointer(&runtime->finders);

    for (guint i = 0; i < all->len; i++) {
        const struct probe_finders *finders = all->pdata[i];
        probe_finder *find = finders->in[runtime->ops->kind];
        guint added = runtime->probes->len;

        if (!find)
            return fail(error, ERROR_UNKNOWN_BUILD, "one of these modes does not support it");
        code.found = g_malloc0(finders->found_bytes);
        g_hash_table_insert(runtime->found, all->pdata[i], code.found);
        if (!find(&code, error))
            return false;
        for (; added < runtime->probes->len; added++)
            g_array_index(runtime->probes, struct probe, added).finders = finders;
    }
    return true;
}

const void *runtime_found(const struct runtime *runtime, const struct probe_finders *finders)
{
    return g_hash_table_lookup(runtime->found, finders);
}
