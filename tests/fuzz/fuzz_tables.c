/* The runtimes' own structures: types, methods, maps of code, unwind data and heaps. The input
 * is read in place of a target's memory. */
#include "coreclr/code_map.h"
#include "coreclr/coreclr_names.h"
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
    g_hash_table_unref(clr.modules);
}

static void add_root(void *unused, const struct event_root *root)
{
    (void)unused;
    use_name(g_strdup(root->name));
}

/* A chain that is a ring would take seconds to use up the limit. */
static bool is_held(void *turns_left)
{
    return --*(int *)turns_left > 0;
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
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint64_t));
    struct code_info method = {0};

    use_name(mono_class_name(&mono, memory[2]));
    mono_describe_method(&mono, memory[2], &method);
    use_name(method.name);
    mono_jit_first_method(&mono, &(uint64_t){0});
    if (mono_jit_find(&mono, memory[2], &method))
        use_name(method.name);
    g_array_append_vals(types, &memory[2], 1);
    if (memory[0] & 2)
        sgen_add_roots(
            &mono, memory[1], types,
            &(struct heap_sink){.add_root = add_root, .is_held = is_held, .context = &(int){50}});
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
