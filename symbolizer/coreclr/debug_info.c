#include "debug_info.h"

#include "metadata/tokens.h"

#define HAS_PATCHPOINTS 1
#define HAS_TREE 2
#define IS_STACK_EMPTY 2 /* in the flags of a row */
#define IL_BIAS 3        /* the offsets below it are of prologues, epilogues and code without IL */
#define FIRST_PACKED_MAJOR 10
#define FIRST_PACKED_IMAGE 16
#define HAS_REWRITTEN_MAP UINT32_MAX
#define MAX_NUMBER_NIBBLES 11
#define MAX_TREE_NODES 4096
#define ENTRY_POINT_SECTION 103
#define DEBUG_SECTION 105
#define MAX_SECTIONS 64
#define SPARSE_BLOCK 16

/* Of bytes that are taken from their lowest bit up. */
struct bits {
    struct cursor bytes;
    uint64_t at;
};

static bool have_ended(const struct bits *bits)
{
    return bits->bytes.failed || bits->at > 8 * (uint64_t)bits->bytes.size;
}

static uint32_t take_bits(struct bits *bits, unsigned count)
{
    struct cursor rest = cursor_at(bits->bytes, bits->at / 8);
    uint64_t word = cursor_uint(&rest, MIN(cursor_left(&rest), 8)) >> bits->at % 8;

    bits->at += count;
    return (uint32_t)(word & ((UINT64_C(1) << count) - 1));
}

/* Three bits to a nibble, the most significant first. The fourth says that there are more. */
static uint32_t take_number(struct bits *bits)
{
    uint32_t value = 0, nibble = 8;

    for (int i = 0; i < MAX_NUMBER_NIBBLES && nibble & 8; i++) {
        nibble = take_bits(bits, 4);
        value = value << 3 | (nibble & 7);
    }
    return value;
}

static uint32_t take_signed(struct bits *bits)
{
    uint32_t value = take_number(bits);

    return value & 1 ? -(value >> 1) : value >> 1;
}

static void align(struct bits *bits)
{
    bits->at += -bits->at % 8;
}

void coreclr_decode_map(struct cursor bytes, bool is_packed, GArray *rows)
{
    struct bits bits = {bytes};
    uint32_t count = take_number(&bits), native = 0;
    unsigned native_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;
    unsigned il_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;

    if (is_packed)
        align(&bits);
    while (count--) {
        uint32_t flags = is_packed ? take_bits(&bits, 2) : 0;

        native += is_packed ? take_bits(&bits, native_bits) : take_number(&bits);

        uint32_t il = is_packed ? take_bits(&bits, il_bits) : take_number(&bits);

        flags = is_packed ? flags : take_number(&bits);
        if (have_ended(&bits))
            break;
        g_array_append_vals(rows,
                            &(struct il_row){native, il < IL_BIAS ? NO_IL : il - IL_BIAS, 0,
                                             !(flags & IS_STACK_EMPTY)},
                            1);
    }
}

/* A node names one child and one sibling. It comes after its parent. */
static void decode_nodes(struct bits *bits, uint32_t count, unsigned major, GArray *nodes)
{
    g_autofree struct {
        uint32_t child, sibling;
    } *links = g_malloc0_n(count + 1, sizeof(*links));
    uint32_t il = -2U, child = 0, sibling = 0;

    for (uint32_t i = 0; i < count && !have_ended(bits); i++) {
        struct inline_node node = {take_bits(bits, 32), NO_IL};

        node.handle |= (uint64_t)take_bits(bits, 32) << 32;
        il += take_signed(bits);
        links[i].child = child += take_signed(bits);
        links[i].sibling = sibling += take_signed(bits);
        node.call_offset = major >= 10 || il > INT32_MAX ? NO_IL : il; /* 10 writes garbage */
        g_array_append_val(nodes, node);
    }

    struct inline_node *all = (void *)nodes->data;

    for (uint32_t parent = 0; parent < nodes->len; parent++) {
        for (uint32_t i = links[parent].child;
             i > parent && i < nodes->len && all[i].parent == NO_IL; i = links[i].sibling)
            all[i].parent = parent;
    }
}

void coreclr_decode_tree(struct cursor bytes, unsigned major, struct inline_tree *tree)
{
    struct bits bits = {bytes};
    uint32_t node_count = take_number(&bits), row_count = take_number(&bits);
    uint32_t native = 0, node = 0, il = -2U;

    if (node_count > MAX_TREE_NODES)
        return;
    decode_nodes(&bits, node_count, major, tree->nodes);
    while (row_count--) {
        native += take_number(&bits);
        node += take_signed(&bits);
        il += take_signed(&bits);

        bool is_in_statement = !(take_number(&bits) & IS_STACK_EMPTY);

        if (have_ended(&bits))
            break;
        g_array_append_vals(
            tree->rows,
            &(struct il_row){native, il > INT32_MAX ? NO_IL : il, node, is_in_statement}, 1);
    }
}

/* The sizes of the map and of the variables come first. */
static void read_span(const struct memory *memory, uint64_t address, bool is_packed,
                      struct il_code *code)
{
    uint8_t start[24];
    struct bits bits = {memory_prefix(memory, address, start, sizeof(start))};
    uint32_t size = take_number(&bits);

    if (size == HAS_REWRITTEN_MAP) {
        size = take_number(&bits);
        take_number(&bits);
    }
    take_number(&bits);
    align(&bits);
    if (size > MAX_MAP_BYTES || have_ended(&bits))
        return;

    g_autofree uint8_t *bytes = g_malloc(size);
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct il_row));

    coreclr_decode_map(memory_prefix(memory, address + bits.at / 8, bytes, size), is_packed, rows);
    code->span = il_span_at(rows, code->native_offset, NULL);
}

void coreclr_map_jit_code(const struct memory *memory, unsigned major, uint64_t address,
                          struct il_code *code)
{
    struct memory_reader reader = {memory};
    uint64_t flags = memory_field(&reader, address, 0, 1), at = address + 1;
    uint64_t patchpoint_shift = major >= 10 ? 8 : 0;

    /* A PatchpointInfo has a fixed part, and a word for each local. */
    if (flags & HAS_PATCHPOINTS)
        at += 32 + patchpoint_shift + 4 * memory_field(&reader, at, 8 + patchpoint_shift, 4);
    if (flags & HAS_TREE) {
        code->tree = (struct code_range){at + 4, memory_field(&reader, at, 0, 4)};
        at += 4 + code->tree.size;
    }
    if (address && !reader.failed)
        read_span(memory, at, major >= FIRST_PACKED_MAJOR, code);
}

/* ReadyToRun's own integer, whose low bits give its length. */
static uint32_t take_native(struct memory_reader *reader, uint64_t *address)
{
    uint64_t word = memory_field(reader, *address, 0, 5);
    unsigned size = (unsigned)__builtin_ctzll(~word | 1U << 4) + 1;

    *address += size;
    return (uint32_t)(size == 5 ? word >> 8 : (word & ((UINT64_C(1) << 8 * size) - 1)) >> size);
}

/* An array in blocks, each a tree by the bits of the index. Returns 0 if it lacks that element. */
static uint64_t sparse_element(struct memory_reader *reader, uint64_t array, uint32_t index)
{
    uint32_t header = take_native(reader, &array);
    uint64_t width = 1U << (header & 3);
    uint64_t at = array + memory_field(reader, array, index / SPARSE_BLOCK * width, width);

    for (uint32_t bit = SPARSE_BLOCK / 2; bit && index < header >> 2; bit /= 2) {
        uint64_t after = at;
        uint32_t branches = take_native(reader, &after);

        if (!(branches & (index & bit ? 2 : 1)))
            return branches == index % SPARSE_BLOCK << 2 ? after : 0;
        at = index & bit ? at + (branches >> 2) : after;
    }
    return index < header >> 2 ? at : 0;
}

/* Of the sparse array that is a section of an image. `major` gets the image's version. */
static uint64_t element_in_section(struct memory_reader *reader, uint64_t base, uint64_t header,
                                   uint32_t section, uint32_t index, unsigned *major)
{
    struct {
        uint32_t signature;
        uint16_t major, minor;
        uint32_t flags, count;
        struct {
            uint32_t type, address, size;
        } sections[MAX_SECTIONS];
    } image = {0};

    memory_prefix(reader->memory, header, &image, sizeof(image));
    *major = image.major;
    for (uint32_t i = 0; i < MIN(image.count, MAX_SECTIONS); i++) {
        if (image.sections[i].type == section)
            return sparse_element(reader, base + image.sections[i].address, index);
    }
    return 0;
}

uint32_t coreclr_precompiled_part(const struct memory *memory, uint64_t base, uint64_t header,
                                  uint32_t token)
{
    struct memory_reader reader = {memory};
    unsigned major = 0;
    uint64_t element = element_in_section(&reader, base, header, ENTRY_POINT_SECTION,
                                          (token & TOKEN_ROW_MASK) - 1, &major);
    uint32_t entry = take_native(&reader, &element);

    /* Its low bit says that it has fixups, and then the next says where they are. */
    return element && !reader.failed ? entry >> (entry & 1 ? 2 : 1) : UINT32_MAX;
}

void coreclr_map_precompiled_code(const struct memory *memory, uint64_t base, uint64_t header,
                                  uint32_t index, struct il_code *code)
{
    struct memory_reader reader = {memory};
    unsigned major = 0;
    uint64_t element = element_in_section(&reader, base, header, DEBUG_SECTION, index, &major);

    /* Methods that have the same map share it. */
    uint64_t after = element;
    uint32_t back = take_native(&reader, &after);

    if (element && !reader.failed)
        read_span(memory, back ? element - back : after, major >= FIRST_PACKED_IMAGE, code);
}
