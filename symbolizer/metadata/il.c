#include "il.h"

#include "tables.h"

#include <allocbpf/location.h>

#define FIRST_READ_BYTES 512 /* most methods are smaller */
#define TINY_FORMAT 2
#define FAT_HEADER_BYTES 12
#define MAX_OPEN_ARRAYS 8
#define MAX_STEPS_TO_STORE 3 /* a constant is also copied to a local */

/* MethodImplAttributes */
#define IS_NOT_IL 0x3
#define IS_APART 0x68 /* NoInlining, Synchronized or NoOptimization */
#define IS_AGGRESSIVE 0x100

enum cil_code {
    CIL_LDC_0 = 0x16,
    CIL_LDC_8 = 0x1e,
    CIL_LDC_SHORT = 0x1f,
    CIL_LDC = 0x20,
    CIL_DUP = 0x25,
    CIL_CALL = 0x28,
    CIL_CALLI = 0x29,
    CIL_SWITCH = 0x45,
    CIL_CALLVIRT = 0x6f,
    CIL_NEWOBJ = 0x73,
    CIL_LDFLD = 0x7b,
    CIL_STFLD = 0x7d,
    CIL_BOX = 0x8c,
    CIL_NEWARR = 0x8d,
    CIL_FIRST_STELEM = 0x9b,
    CIL_LAST_STELEM = 0xa2,
    CIL_STELEM = 0xa4,
    CIL_LDTOKEN = 0xd0,
    CIL_PREFIX = 0xfe, /* the codes after it are 0x100 and up here */
    CIL_LDFTN = 0x106,
    CIL_LDVIRTFTN = 0x107,
    CIL_CONSTRAINED = 0x116,
    CIL_RETHROW = 0x11a,
};

// clang-format off
static const uint8_t operand_bytes[0x200] = {
    [0x0e ... 0x13] = 1, [0x1f] = 1, [0x2b ... 0x37] = 1, [0xde] = 1, [0x112] = 1, [0x119] = 1,
    [0x109 ... 0x10e] = 2,
    [0x20] = 4, [0x22] = 4, [0x27 ... 0x29] = 4, [0x38 ... 0x45] = 4, [0x6f ... 0x75] = 4,
    [0x79] = 4, [0x7b ... 0x81] = 4, [0x8c ... 0x8d] = 4, [0x8f] = 4, [0xa3 ... 0xa5] = 4,
    [0xc2] = 4, [0xc6] = 4, [0xd0] = 4, [0xdd] = 4, [0x106 ... 0x107] = 4, [0x115 ... 0x116] = 4,
    [0x11c] = 4,
    [0x21] = 8, [0x23] = 8};
// clang-format on

/* -1 for an instruction that we leave out. */
static int op_of(unsigned code, unsigned before)
{
    switch (code) {
    case CIL_CALL:
        return before == CIL_CONSTRAINED ? IL_CALL_VIRTUAL : IL_CALL;
    case CIL_CALLVIRT:
        return IL_CALL_VIRTUAL;
    case CIL_CALLI:
        return IL_CALL_POINTER;
    case CIL_NEWOBJ:
        return before == CIL_LDFTN || before == CIL_LDVIRTFTN ? IL_NEW_DELEGATE : IL_NEW_OBJECT;
    case CIL_NEWARR:
        return IL_NEW_ARRAY;
    case CIL_BOX:
    case CIL_CONSTRAINED:
        return IL_BOX;
    case CIL_LDFTN:
    case CIL_LDVIRTFTN:
        return IL_FUNCTION;
    case CIL_RETHROW:
        return IL_RETHROW;
    default:
        return -1;
    }
}

/* A compiler fills a new array by `dup` and then a store, again and again, or by `dup`, `ldtoken`
 * and a call. What comes in place of the next `dup` uses the array. */
struct open_arrays {
    guint indexes[MAX_OPEN_ARRAYS], count;
    bool may_be_full;
};

static void follow_arrays(struct open_arrays *open, GArray *kept, unsigned code, unsigned before)
{
    if (open->count && open->may_be_full && code != CIL_DUP) {
        guint index = open->indexes[--open->count];

        if (code == CIL_CALL || code == CIL_CALLVIRT || code == CIL_NEWOBJ)
            g_array_index(kept, struct il_instruction, index).callee = kept->len - index;
    }
    if (code == CIL_NEWARR && open->count < MAX_OPEN_ARRAYS)
        open->indexes[open->count++] = kept->len;
    open->may_be_full = code == CIL_NEWARR || code == CIL_STELEM ||
                        (code >= CIL_FIRST_STELEM && code <= CIL_LAST_STELEM) ||
                        (code == CIL_CALL && before == CIL_LDTOKEN);
}

/* Returns false at the end, or if it is cut off. */
static bool take_instruction(struct cursor *il, unsigned *code, uint32_t *operand)
{
    *code = (unsigned)cursor_uint(il, 1);
    *code = *code == CIL_PREFIX ? 0x100 | (unsigned)cursor_uint(il, 1) : *code;
    *operand = (uint32_t)cursor_uint(il, operand_bytes[*code]);
    cursor_take(il, *code == CIL_SWITCH ? UINT64_C(4) * *operand : 0);
    return !il->failed;
}

/* The method begins by loading its state, and stores a constant there before each await. */
uint32_t il_find_await(struct cursor il, int32_t state)
{
    uint32_t state_field = 0, operand = 0;
    int64_t constant = -1;

    for (unsigned code = 0, since = 0; state >= 0; since++) {
        uint32_t offset = (uint32_t)il.at;

        if (!take_instruction(&il, &code, &operand))
            break;
        if (code == CIL_LDFLD && !state_field)
            state_field = operand;
        if (code == CIL_STFLD && operand == state_field && constant == state &&
            since <= MAX_STEPS_TO_STORE)
            return offset;
        if (code >= CIL_LDC_0 - 1 && code <= CIL_LDC) {
            constant = code <= CIL_LDC_8       ? (int)code - CIL_LDC_0
                       : code == CIL_LDC_SHORT ? (int8_t)operand
                                               : (int32_t)operand;
            since = 0;
        }
    }
    return OFFSET_UNKNOWN;
}

struct il_body *il_decode(struct cursor il)
{
    g_autoptr(GArray) kept = g_array_new(false, false, sizeof(struct il_instruction));
    struct open_arrays open = {0};

    for (unsigned before = 0, code = 0; cursor_left(&il);) {
        uint32_t offset = (uint32_t)il.at, operand = 0;

        if (!take_instruction(&il, &code, &operand))
            break;

        int op = op_of(code, before);

        follow_arrays(&open, kept, code, before);
        if (op >= 0)
            g_array_append_vals(kept, &(struct il_instruction){offset, operand, op}, 1);
        before = code;
    }

    struct il_body *body = g_malloc(sizeof(*body) + kept->len * sizeof(*body->instructions));

    *body = (struct il_body){(uint32_t)il.size, .count = kept->len};
    if (kept->len)
        memcpy(body->instructions, kept->data, kept->len * sizeof(*body->instructions));
    return body;
}

static GBytes *read_at(const struct memory *memory, uint64_t address)
{
    uint8_t first[FIRST_READ_BYTES];
    struct cursor start = memory_prefix(memory, address, first, sizeof(first));
    bool is_tiny = (cursor_uint_at(start, 0, 1) & 3) == TINY_FORMAT;
    uint64_t header = is_tiny ? 1 : FAT_HEADER_BYTES;
    uint64_t size = is_tiny ? cursor_uint_at(start, 0, 1) >> 2 : cursor_uint_at(start, 4, 4);

    start = cursor_at(start, header);
    if (size > MAX_IL_BYTES)
        return g_bytes_new(NULL, 0);
    if (size <= cursor_left(&start))
        return g_bytes_new(first + header, size);

    uint8_t *bytes = g_malloc(size);

    return g_bytes_new_take(bytes, memory_prefix(memory, address + header, bytes, size).size);
}

GBytes *il_bytes(const struct metadata *metadata, uint32_t token)
{
    struct row method = {METHOD_DEF, token & TOKEN_ROW_MASK};
    uint32_t flags = row_cell(metadata, method, METHOD_IMPLEMENTATION);
    uint32_t address = flags & IS_NOT_IL ? 0 : row_cell(metadata, method, METHOD_ADDRESS);
    const struct pe_image *image = &metadata->image;

    return address ? read_at(image->memory, pe_image_address_of(image, address))
                   : g_bytes_new(NULL, 0);
}

struct il_body *il_read(const struct metadata *metadata, uint32_t token)
{
    uint32_t flags =
        row_cell(metadata, (struct row){METHOD_DEF, token & TOKEN_ROW_MASK}, METHOD_IMPLEMENTATION);
    g_autoptr(GBytes) il = il_bytes(metadata, token);
    struct il_body *body = il_decode(cursor_over(g_bytes_get_data(il, NULL), g_bytes_get_size(il)));

    body->is_apart = flags & IS_APART || !body->size;
    body->is_aggressive = flags & IS_AGGRESSIVE;
    return body;
}
