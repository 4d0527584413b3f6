/* A heap, from its copy to its report. The input's first words describe a few types, and the rest
 * are the heap's. */
#include "fuzz.h"
#include "managed.h"
#include "results.h"
#include "snapshot.h"

#include <allocbpf/units.h>

#define HEAP_ADDRESS 0x100000
#define FIRST_TYPE 0x10000
#define TYPES 8
#define WORDS 512

static uint64_t words[WORDS];
static size_t word_count;

/* A mutation would hardly ever make a pointer, so the top two bits of a word ask for one. */
static void lay_out(const uint8_t *bytes, size_t size)
{
    memset(words, 0, sizeof(words));
    memcpy(words, bytes, MIN(size, sizeof(words)));
    word_count = CLAMP(size / 8, TYPES + 1, WORDS);
    for (size_t i = TYPES; i < word_count; i++) {
        if (words[i] >> 63)
            words[i] = words[i] >> 62 & 1 ? FIRST_TYPE + words[i] % TYPES * 8
                                          : HEAP_ADDRESS + words[i] % word_count * 8;
    }
}

static const uint8_t *facts_of(uint64_t type)
{
    return (const uint8_t *)&words[(type - FIRST_TYPE) / 8 % TYPES];
}

static char *find_type(G_GNUC_UNUSED struct managed *managed, uint64_t handle,
                       struct type_info *type)
{
    static const char *const names[TYPES] = {"System.String",
                                             "System.Collections.Generic.List<A>",
                                             "B+AsyncStateMachineBox<C>",
                                             "System.Reflection.LoaderAllocator",
                                             "D+<E>",
                                             "System.Action",
                                             "F[]",
                                             "G"};
    const uint8_t *facts = facts_of(handle);

    if (handle - FIRST_TYPE >= sizeof(uint64_t) * TYPES)
        return NULL;
    *type = (struct type_info){NULL, facts[0], facts[1], facts[2], facts[3] == 1, facts[3] == 2};
    return g_strdup(names[(handle - FIRST_TYPE) / 8]);
}

static bool is_moving(G_GNUC_UNUSED const struct heap_reader *reader)
{
    return false;
}

static bool list_segments(G_GNUC_UNUSED const struct heap_reader *reader, GArray *segments)
{
    struct heap_segment segment = {{HEAP_ADDRESS, 8 * word_count},
                                   .space = words[0] % SPACE_UNUSED,
                                   .has_blocks = words[1] % 8 == 1};

    return g_array_append_val(segments, segment);
}

static bool copy_roots(G_GNUC_UNUSED struct heap_reader *reader, GArray *gaps)
{
    return g_array_append_vals(gaps, &(struct code_range){words[TYPES], words[TYPES + 1]}, 1);
}

static void add_roots(G_GNUC_UNUSED struct heap_reader *reader, const struct root_sink *sink)
{
    for (size_t i = TYPES; i + 1 < word_count; i += 5) {
        sink->add_root(sink->context, (struct event_root){words[i], i % ROOT_KIND_COUNT, "root"},
                       i % 4);
        sink->add_pair(sink->context, words[i + 1], sink->word_at(sink->context, words[i]));
    }
}

static void describe(G_GNUC_UNUSED struct heap_reader *reader, uint64_t type,
                     struct heap_shape *shape)
{
    const uint8_t *facts = facts_of(type);

    g_array_append_vals(shape->offsets, (uint32_t[]){facts[4], facts[5]}, 2);
    shape->elements_offset = facts[6];
    shape->has_pairs = facts[7] & 1;
    shape->loader = words[facts[7]];
}

static char *field_at(G_GNUC_UNUSED struct heap_reader *reader, G_GNUC_UNUSED uint64_t type,
                      uint32_t offset)
{
    return offset ? g_strdup_printf("at%u", offset) : NULL;
}

static uint32_t offset_of(G_GNUC_UNUSED struct heap_reader *reader, uint64_t type,
                          const char *field)
{
    return facts_of(type)[strlen(field) % 8];
}

static void free_reader(struct heap_reader *reader)
{
    g_free(reader);
}

static struct heap_reader *open_heap(const struct runtime *runtime, G_GNUC_UNUSED GError **error)
{
    static const struct heap_reader_ops ops = {
        is_moving, list_segments, .copy_roots = copy_roots, .add_roots = add_roots, describe,
        field_at,  offset_of,     .free = free_reader};

    return g_memdup2(&(struct heap_reader){&ops, runtime->process, NULL, false, 256, 16},
                     sizeof(struct heap_reader));
}

static bool always(G_GNUC_UNUSED void *context)
{
    return true;
}

static bool is_gone(G_GNUC_UNUSED const struct process_backend *backend)
{
    return false;
}

static char *no_maps(G_GNUC_UNUSED const struct process_backend *backend)
{
    return NULL;
}

static void report_on(struct snapshot *snapshot)
{
    const struct rules rules = {0};
    g_autoptr(Results) results = results_empty(&rules);
    g_autoptr(Catalog) catalog = catalog_new(results_sink(results));

    results_expect(results, &json_format);
    event_emit(results_sink(results),
               &(struct event){EVENT_SETTINGS, 1, .settings.modes = MODE_SNAPSHOT});
    while (snapshot_write_some(snapshot, &(struct event){.pid = 1}, catalog, results_sink(results)))
        continue;
    results_report(results, &json_format);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct process_ops ops = {is_gone, no_maps};
    static struct process_backend backend = {&ops};
    static const struct runtime_ops runtime_ops = {.open_heap = open_heap};
    static const struct managed_ops managed_ops = {.find_type = find_type};
    static struct managed managed = {&managed_ops};
    static struct runtime runtime = {.ops = &runtime_ops, .managed = &managed};

    if (!runtime.process) {
        backend.memory = memory_in_file(memfd_create("memory", 0));
        runtime.process = process_new(&backend);
    }
    lay_out(bytes, size);
    lseek(backend.memory.fd, HEAP_ADDRESS, SEEK_SET);
    append(backend.memory.fd, (const uint8_t *)words, sizeof(words));

    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_registers));
    g_autoptr(Snapshot) snapshot =
        snapshot_new(&runtime, &(struct snapshot_options){256 * MIB, true, {always}}, NULL);

    if (snapshot_prepare(snapshot, NULL) && snapshot_copy(snapshot, threads, NULL) == COPY_DONE &&
        snapshot_mark(snapshot, NULL))
        report_on(snapshot);
    return 0;
}
