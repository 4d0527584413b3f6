/* The objects of a log from Mono's profiler, whose other records have only their addresses. */
#include "mono/mono_objects.h"
#include "support.h"

#define OBJECTS 500

Test(mono_objects, a_recent_object_keeps_its_type_wherever_others_are)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct mono_objects *objects = mono_objects_new(1, false, (struct event_sink){0});
    uint64_t addresses[OBJECTS];

    for (uint32_t i = 0; i < OBJECTS; i++) {
        addresses[i] = (uint64_t)g_rand_int(random) * 8;
        mono_objects_add(objects, addresses[i], &(struct event){.alloc.type = i + 1});
    }
    for (uint32_t i = 0; i < OBJECTS; i++)
        cr_assert_eq(mono_objects_type_at(objects, addresses[i]), i + 1);
    mono_objects_add(objects, addresses[0], &(struct event){.alloc.type = OBJECTS + 1});
    cr_assert_eq(mono_objects_type_at(objects, addresses[0]), OBJECTS + 1);
    mono_objects_free(objects);
}
