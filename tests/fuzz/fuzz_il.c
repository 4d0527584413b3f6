/* An assembly in a process: its IL and signatures, its embedded PDB, and the searches over them.
 * The input's end is also read as the runtimes' maps. */
#include "coreclr/debug_info.h"
#include "coreclr/entry_points.h"
#include "fuzz.h"
#include "lines/il_search.h"
#include "lines/tree_search.h"
#include "mono/seq_points.h"

#define ROWS 24
#define MAP_BYTES 256

static void search_tree(struct cursor map, struct method *const *methods, struct goal goal)
{
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct inline_node));
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct il_row));
    struct inline_tree tree = {nodes, rows};

    coreclr_decode_tree(map, 9 + map.size % 2, &tree);
    g_array_set_size(nodes, MIN(nodes->len, ROWS));
    tree_search(&tree, methods, 16, goal, &(struct chain){0});
}

static void read_maps(const struct memory *memory, struct cursor map)
{
    uint64_t address = (uintptr_t)map.bytes;

    for (unsigned major = 9; major <= 10; major++)
        coreclr_map_jit_code(memory, major, address, &(struct il_code){0});
    coreclr_map_precompiled_code(memory, address, address, map.size % 32, &(struct il_code){0});
    coreclr_precompiled_part(memory, address, address, map.size % 32);
    coreclr_stub_cell(map, address);
    coreclr_next_guard(map, cursor_uint_at(map, 2, sizeof(address)));
    coreclr_home_of_this(map);
    mono_span_in_jit_code(memory, address, 16);
    mono_span_in_aot_code(map, 16);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct type_info types[] = {{"System.Object[]", .element_bytes = 8},
                                             {"System.Int32", .is_value = true},
                                             {"System.String"},
                                             {"Shop.Item\xf0"}};
    static struct process *self;

    self = self ? self : process_open(getpid(), NULL);

    struct assemblies *all = assemblies_new(self);
    struct cursor map = cursor_over(bytes + size - MIN(size, MAP_BYTES), MIN(size, MAP_BYTES));
    struct method *methods[ROWS];

    for (uint32_t i = 0; i < ROWS; i++)
        methods[i] = assemblies_method(
            all, &(struct il_code){(uintptr_t)bytes, .token = TOKEN_METHOD_DEF + 1 + i}, false);
    for (uint32_t i = 0; i < ROWS && methods[i]; i++) {
        struct goal goal = i % 2 ? (struct goal){.callee = methods[i / 2]}
                                 : (struct goal){&types[i / 2 % G_N_ELEMENTS(types)]};

        il_search(
            &(struct il_query){methods[i], {i % 3, 40, NO_IL}, goal, 128, true, {methods[0]}});
        search_tree(map, methods, goal);
        il_find_await(map, (int32_t)i);
        use_name(signature_of_method(method_metadata(methods[i]), methods[i]->token));
        use_name(g_strdup(method_line(methods[i], i).file));
    }
    read_maps(process_memory(self), map);
    assemblies_free(all);
    return 0;
}
