#include "il.h"

#include "tables.h"

#define FIRST_READ_BYTES 512 /* most methods are smaller */
#define TINY_FORMAT 2
#define FAT_HEADER_BYTES 12
#define MAX_OPEN_ARRAYS 8

/* MethodImplAttributes */
#define IS_NOT_IL 0x3
#define IS_APART 0x68 /* NoInlining, Synchronized or NoOptimization */
#define IS_AGGRESSIVE 0x100

enum cil_code {
    CIL_DUP = 0x25,
    CIL_CALL = 0x28,
    CIL_CALLI = 0x29,
    CIL_SWITCH = 0x45,
    CIL_CALLVIRT = 0x6f,
    CIL_NEWOBJ = 0x73,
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

struct il_body *il_decode(struct cursor il)
{
    g_autoptr(GArray) kept = g_array_new(false, false, sizeof(struct il_instruction));
    struct open_arrays open = {0};

    for (unsigned before = 0; cursor_left(&il);) {
        uint32_t offset = (uint32_t)il.at;
        unsigned code = (unsigned)cursor_uint(&il, 1);

        code = code == CIL_PREFIX ? 0x100 | (unsigned)cursor_uint(&il, 1) : code;

        uint32_t operand = (uint32_t)cursor_uint(&il, operand_bytes[code]);
        int op = op_of(code, before);

        cursor_take(&il, code == CIL_SWITCH ? UINT64_C(4) * operand : 0);
        if (il.failed)
            break;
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

static struct il_body *read_at(const struct memory *memory, uint64_t address)
{
    uint8_t first[FIRST_READ_BYTES];
    struct cursor start = memory_prefix(memory, address, first, sizeof(first));
    bool is_tiny = (cursor_uint_at(start, 0, 1) & 3) == TINY_FORMAT;
    uint64_t header = is_tiny ? 1 : FAT_HEADER_BYTES;
    uint64_t size = is_tiny ? cursor_uint_at(start, 0, 1) >> 2 : cursor_uint_at(start, 4, 4);

    start = cursor_at(start, header);
    if (size <= cursor_left(&start) || size > MAX_IL_BYTES)
        return il_decode(cursor_part(&start, size));

    g_autofree uint8_t *bytes = g_malloc(size);

    return il_decode(memory_prefix(memory, address + header, bytes, size));
}

struct il_body *il_read(const struct metadata *metadata, uint32_t token)
{
    struct row method = {METHOD_DEF, token & TOKEN_ROW_MASK};
    uint32_t flags = row_cell(metadata, method, METHOD_IMPLEMENTATION);
    uint32_t address = flags & IS_NOT_IL ? 0 : row_cell(metadata, method, METHOD_ADDRESS);
    const struct pe_image *image = &metadata->image;
    struct il_body *body = address ? read_at(image->memory, pe_image_address_of(image, address))
                                   : il_decode((struct cursor){0});

    body->is_apart = flags & IS_APART || !body->size;
    body->is_aggressive = flags & IS_AGGRESSIVE;
    return body;
}
