#include "trap_places.h"

#include "coreclr/coreclr_managed.h"
#include "coreclr/entry_points.h"
#include "flow/http_layout.h"
#include "metadata/metadata.h"

#include <allocbpf/units.h>

#define SEARCH_NS (100 * NS_PER_MS)

/* All that ProcessRequests calls of HostingApplication, and which of them each trap is for. */
static const char *const callees[] = {"CreateContext", "ProcessRequestAsync", "DisposeContext"};
static const size_t callee_of[] = {[TRAP_BEGIN] = 0, [TRAP_END] = 2};

struct trap_places {
    struct flow_reader *reader;
    uint64_t next_search_ns;
    _Atomic uint64_t caller_type; /* it is set after the next */
    struct il_code caller_code;

    /* The rest are for trap_places_now, which shares nothing with the symbolizer. */
    struct coreclr_view clr;
    struct request_target *shared;
    uint64_t application_type;
    struct coreclr_entry methods[TRAP_COUNT], caller;
};

/* The state machine of ProcessRequests is loaded by the first connection. */
void trap_places_find_caller(struct trap_places *places)
{
    if (places->caller_type || !places->reader->target.http.machine_state ||
        now_ns() < places->next_search_ns)
        return;

    struct coreclr_objects *objects = flow_types_objects(places->reader->types);
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));

    places->next_search_ns = now_ns() + SEARCH_NS;
    coreclr_instantiations(objects, HOSTING, types);
    coreclr_instantiations(objects, KESTREL, types);
    for (guint i = 0; i < types->len && !places->caller_type; i++) {
        uint64_t type = g_array_index(types, uint64_t, i);

        /* One whose argument is a type parameter has no code. */
        if (!strstr(coreclr_name_of(objects, type), ROOT_MACHINE) ||
            !coreclr_is_type(objects, coreclr_last_argument(objects, type)))
            continue;
        places->caller_code = coreclr_method_named(objects, type, "MoveNext");
        places->caller_type = type;
    }
}

/* Returns whether its code has changed. */
static bool update_caller(struct trap_places *places)
{
    if (places->caller.type || !places->caller_type)
        return places->caller.type && coreclr_entry_update(&places->caller);
    places->caller =
        coreclr_entry_of(&places->clr, places->caller_type, places->caller_code, false);
    return true;
}

static void find_guards(struct trap_places *places)
{
    uint64_t guards[G_N_ELEMENTS(callees)];

    coreclr_entry_find_guards(&places->caller, places->application_type, callees,
                              G_N_ELEMENTS(callees), guards);
    places->shared->machine_home = coreclr_entry_find_this(&places->caller);
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        places->shared->guards[trap] = places->shared->machine_home ? guards[callee_of[trap]] : 0;
}

void trap_places_now(struct trap_places *places, uint64_t addresses[static TRAP_COUNT])
{
    if (update_caller(places))
        find_guards(places);
    for (int trap = 0; trap < TRAP_COUNT; trap++) {
        addresses[trap] = places->shared->guards[trap];
        if (addresses[trap])
            continue;
        coreclr_entry_update(&places->methods[trap]);
        addresses[trap] = places->methods[trap].code;
    }
}

struct trap_places *trap_places_new(const struct managed *managed, struct flow_reader *reader,
                                    struct request_target *shared)
{
    uint64_t type = reader->target.http.application_type;
    struct process *process = type ? process_open(process_pid(reader->process), NULL) : NULL;

    if (!process)
        return NULL;

    struct trap_places *places = g_new0(struct trap_places, 1);

    *places = (struct trap_places){reader,
                                   .clr = {process, .layout = coreclr_view_of(managed)->layout,
                                           .modules = metadata_table_new()},
                                   shared, type};
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        places->methods[trap] = coreclr_entry_of(
            &places->clr, type,
            coreclr_method_named(flow_types_objects(reader->types), type, callees[callee_of[trap]]),
            true);
    trap_places_find_caller(places);
    if (places->methods[TRAP_BEGIN].code && places->methods[TRAP_END].code)
        return places;
    trap_places_free(places);
    return NULL;
}

void trap_places_free(struct trap_places *places)
{
    if (!places)
        return;
    g_hash_table_unref(places->clr.modules);
    process_free(places->clr.process);
    g_free(places);
}
