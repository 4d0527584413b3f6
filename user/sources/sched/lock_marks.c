#include "lock_marks.h"

#include "coreclr/coreclr_managed.h"

/* These are the same from 6.8 to 6.12. A monitor that has been waited for stays inflated. */
#define MONO_SEMAPHORE_MONITOR 16
#define MONO_LOCK_WORD 8
#define MONO_IS_INFLATED 2ULL
#define MONO_READER_WRITER_ID 88

#define WHOLE UINT64_MAX

static const struct way {
    const char *type;
    const char *fields[MAX_MARK_LOADS]; /* on .NET */
    struct mark_path on_mono;
} ways[MARK_PATHS] = {
    {THREADING "Lock", {"_waitEvent", "_waitHandle", "handle"}},
    /* .NET takes back the sync block of its monitor, so it goes by its address. */
    {THREADING "SemaphoreSlim",
     .on_mono = {0, ~1ULL, MONO_IS_INFLATED, {MONO_SEMAPHORE_MONITOR, MONO_LOCK_WORD}}},
    {THREADING "ReaderWriterLockSlim",
     {"_lockID"},
     .on_mono = {0, WHOLE, 0, {MONO_READER_WRITER_ID}}},
    {THREADING "ReaderWriterLock", {"_lockID"}},
};

static uint64_t type_of(struct memory_reader *reader, uint64_t object)
{
    return memory_pointer(reader, object, 0) & ~TYPE_TAG_MASK;
}

/* It is all zeros if a field is missing. */
static struct mark_path path_on_coreclr(struct coreclr_objects *objects,
                                        struct memory_reader *reader, const struct way *way,
                                        uint64_t object)
{
    struct mark_path path = {.mask = WHOLE};

    for (size_t count = 0; count < MAX_MARK_LOADS && way->fields[count]; count++) {
        uint32_t offset = coreclr_offset(objects, type_of(reader, object), way->fields[count]);

        if (!offset || offset > UINT16_MAX)
            return (struct mark_path){0};
        path.offsets[count] = (uint16_t)offset;
        object = memory_pointer(reader, object, offset);
    }
    return path;
}

static void learn(const struct target *target, const struct way *way, uint64_t lock,
                  struct mark_path *shared)
{
    struct memory_reader reader = process_reader(target->process);
    struct coreclr_objects *objects = coreclr_objects_of(target->runtime->managed);
    struct mark_path path = objects ? path_on_coreclr(objects, &reader, way, lock) : way->on_mono;
    uint64_t type = type_of(&reader, lock);

    if (objects)
        coreclr_objects_free(objects);
    if (!path.mask || reader.failed)
        return;
    *shared = path;
    __atomic_store_n(&shared->type_handle, type, __ATOMIC_RELEASE); /* BPF goes by this */
}

uint64_t lock_mark_at(const struct target *target, struct mark_path *paths, const char *type,
                      uint64_t address)
{
    struct memory_reader reader = process_reader(target->process);
    size_t kind = 0;

    while (kind < MARK_PATHS && strcmp(ways[kind].type, type) != 0)
        kind++;
    if (kind == MARK_PATHS)
        return 0;

    struct mark_path *path = &paths[kind];
    uint64_t word = address;

    if (path->type_handle != type_of(&reader, address))
        learn(target, &ways[kind], address, path);
    for (size_t i = 0; i < MAX_MARK_LOADS && path->offsets[i]; i++)
        word = memory_pointer(&reader, word, path->offsets[i]);
    return path->type_handle ? mark_in(path, word) : 0;
}
