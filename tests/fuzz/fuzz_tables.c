/* The runtimes' own structures: types, methods, maps of code, unwind data and heaps. The input
 * is read in place of a target's memory. */
#include "coreclr/code_map.h"
#include "coreclr/coreclr_names.h"
#include "coreclr/gc_roots.h"
#include "coreclr/unwind_info.h"
#include "fuzz.h"
#include "mono/jit_table.h"
#include "mono/layout.h"
#include "mono/mono_names.h"
#include "mono/sgen_roots.h"

#define MEMORY_ADDRESS 0x10000
#define WORDS 512

/* A mutation would hardly ever make a pointer, so a word with its top bit set becomes one. */
static const uint64_t *lay_out(const uint8_t *bytes, size_t size)
{
    static uint64_t memory[WORDS];

    memset(memory, 0, sizeof(memory));
    memcpy(memory, bytes, MIN(size, sizeof(memory)));
    for (size_t i = 0; i < WORDS; i++) {
        if (memory[i] >> 63)
            memory[i] = MEMORY_ADDRESS + memory[i] % (size + 1) / 8 * 8 + (memory[i] >> 56 & 3);
    }
    return memory;
}

static uint64_t word_at(G_GNUC_UNUSED void *context, uint64_t address)
{
    return address;
}

static void add_root(G_GNUC_UNUSED void *context, struct event_root root,
                     G_GNUC_UNUSED unsigned traits)
{
    use_name(g_strdup(root.name));
}

static void add_pair(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint64_t key,
                     G_GNUC_UNUSED uint64_t value)
{
}

static const struct root_sink roots_sink = {NULL, word_at, add_root, add_pair};

static void read_gc(const struct coreclr_view *clr, const uint64_t *memory)
{
    struct gc_globals globals = {clr, .thread_store = memory[1], memory[2]};
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct heap_segment));
    g_autoptr(GArray) gaps = g_array_new(false, false, sizeof(struct code_range));

    memcpy(globals.variables, memory + 3, sizeof(globals.variables));
    gc_globals_list_segments(&globals, segments);
    gc_globals_free_bytes(&globals);

    g_autoptr(GcRoots) roots = gc_roots_copy(&globals, gaps);

    if (roots)
        gc_roots_add(roots, &roots_sink);
}

static void read_as_coreclr(struct process *self, const uint64_t *memory)
{
    struct coreclr_view clr = {self};
    struct code_info method = {0};

    coreclr_layout_of(CORECLR_FIRST_MAJOR + memory[0] % 3, &clr.layout);
    clr.layout.code_map = memory[1];

    clr.modules = metadata_table_new();

    use_name(coreclr_describe_type(&clr, memory[2], &(struct type_info){0}));
    coreclr_describe_method(&clr, memory[2], &method);
    use_name(method.name);
    coreclr_find_code(&clr, memory[2], memory[0] & 4, &(struct coreclr_code){0});
    if (memory[0] & 2)
        read_gc(&clr, memory);
    g_hash_table_unref(clr.modules);
}

static void read_as_mono(struct process *self, const uint64_t *memory)
{
    /* Mono's binary gives these offsets. Small ones need less input. */
    const struct mono_layout layout = {
        .class_rank = 8,
        .class_outer = 16,
        .class_name = 24,
        .class_namespace = 32,
        .class_type = 40,
        .method_class = 8,
        .method_name = 24,
        .jit_info_start = 16,
        .jit_info_size = 28,
        .domain_jit_table = 8,
        .root_domain = 8,
        .domain_count = 24,
        .domains = 32,
        .unwind_cache = 40,
    };
    const struct mono_view mono = {self, &(struct module){.bias = MEMORY_ADDRESS}, layout};
    struct code_info method = {0};

    use_name(mono_class_name(&mono, memory[2]));
    mono_describe_method(&mono, memory[2], &method);
    use_name(method.name);
    mono_jit_first_method(&mono, &(uint64_t){0});
    if (mono_jit_find(&mono, memory[2], &method))
        use_name(method.name);

    const struct sgen_tables tables = {
        .complex_descriptors = memory[1], memory[2], .finalizer_queues = {memory[3], memory[4]}};
    g_autoptr(SgenRoots) roots = memory[0] & 2 ? sgen_roots_copy(&mono, &tables) : NULL;

    if (roots)
        sgen_roots_add(roots, &roots_sink);
}

static char *no_maps(G_GNUC_UNUSED const struct process_backend *backend)
{
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct process_ops ops = {.read_maps = no_maps};
    static struct process_backend backend = {&ops};
    static struct process *self;
    const uint64_t *memory = lay_out(bytes, size);

    if (!self) {
        backend.memory = memory_in_file(memfd_create("memory", 0));
        self = process_new(&backend);
    }
    lseek(backend.memory.fd, MEMORY_ADDRESS, SEEK_SET);
    append(backend.memory.fd, (const uint8_t *)memory, WORDS * sizeof(*memory));
    (memory[0] & 1 ? read_as_mono : read_as_coreclr)(self, memory);
    mono_unwind_rule(cursor_over(bytes, size), size);
    coreclr_unwind_rule(cursor_over(bytes, size), size);
    return 0;
}
