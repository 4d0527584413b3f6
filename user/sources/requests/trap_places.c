#include "trap_places.h"

#include "flow/http_layout.h"

#include <allocbpf/units.h>

#define SEARCH_NS (100 * NS_PER_MS)

/* All that ProcessRequests calls of HostingApplication, and which of them each trap is for. */
static const char *const callees[] = {"CreateContext", "ProcessRequestAsync", "DisposeContext"};
static const size_t callee_of[] = {[TRAP_BEGIN] = 0, [TRAP_END] = 2};

/* The state machine of ProcessRequests is loaded by the first connection. */
static bool find_caller(struct trap_places *places)
{
    struct coreclr_objects *objects = flow_types_objects(places->reader->types);
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));

    if (!places->reader->target.http.machine_state || now_ns() < places->next_search_ns)
        return false;
    places->next_search_ns = now_ns() + SEARCH_NS;
    coreclr_instantiations(objects, HOSTING, types);
    coreclr_instantiations(objects, KESTREL, types);
    for (guint i = 0; i < types->len && !places->caller.token; i++) {
        uint64_t type = g_array_index(types, uint64_t, i);

        if (strstr(coreclr_name_of(objects, type), ROOT_MACHINE))
            places->caller = coreclr_entry_of(
                places->managed, type, coreclr_method_named(objects, type, "MoveNext"), false);
    }
    return places->caller.token;
}

static void find_guards(struct trap_places *places)
{
    uint64_t guards[G_N_ELEMENTS(callees)];

    coreclr_entry_find_guards(&places->caller, places->reader->target.http.application_type,
                              callees, G_N_ELEMENTS(callees), guards);
    places->shared->machine_home = coreclr_entry_find_this(&places->caller);
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        places->shared->guards[trap] = places->shared->machine_home ? guards[callee_of[trap]] : 0;
}

bool trap_places_update(struct trap_places *places)
{
    bool has_changed = false;

    if (places->caller.token ? coreclr_entry_update(&places->caller) : find_caller(places))
        find_guards(places);
    for (int trap = 0; trap < TRAP_COUNT; trap++) {
        uint64_t address = places->shared->guards[trap];

        if (!address) {
            coreclr_entry_update(&places->methods[trap]);
            address = places->methods[trap].code;
        }
        has_changed |= address != places->addresses[trap];
        places->addresses[trap] = address;
    }
    return has_changed;
}

bool trap_places_find(struct trap_places *places, const struct managed *managed,
                      struct flow_reader *reader, struct request_target *shared)
{
    uint64_t type = reader->target.http.application_type;

    if (!type)
        return false;
    *places = (struct trap_places){.reader = reader, managed, shared};
    for (int trap = 0; trap < TRAP_COUNT; trap++)
        places->methods[trap] = coreclr_entry_of(
            managed, type,
            coreclr_method_named(flow_types_objects(reader->types), type, callees[callee_of[trap]]),
            true);
    trap_places_update(places);
    return places->addresses[TRAP_BEGIN] && places->addresses[TRAP_END];
}
