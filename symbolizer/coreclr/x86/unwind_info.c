#include "coreclr/unwind_info.h"

#define MAX_OPERATIONS 255
#define WINDOWS_RBP 5

enum opcode {
    PUSH = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME = 3,
    SAVE = 4,
    SAVE_FAR = 5,
    SAVE_XMM = 8,
    SAVE_XMM_FAR = 9,
    SET_FRAME_FAR = 11, /* CoreCLR's own, on Unix */
};

struct runtime_function {
    uint32_t begin, end, unwind_info;
};

struct operation {
    uint8_t end; /* the offset after its instruction */
    uint8_t opcode, argument;
    uint32_t operand;
};

/* For an operation that no JIT uses, more than there can be. */
static size_t operand_bytes(const struct operation *operation)
{
    static const uint8_t slots[16] = {
        [PUSH] = 1,     [ALLOCATE_LARGE] = 2, [ALLOCATE_SMALL] = 1, [SET_FRAME] = 1,    [SAVE] = 2,
        [SAVE_FAR] = 3, [SAVE_XMM] = 2,       [SAVE_XMM_FAR] = 3,   [SET_FRAME_FAR] = 3};

    if (operation->opcode == ALLOCATE_LARGE && operation->argument)
        return 4;
    return slots[operation->opcode] ? (size_t)2 * (slots[operation->opcode] - 1U) : SIZE_MAX;
}

static int64_t bytes_taken_by(const struct operation *operation)
{
    if (operation->opcode == ALLOCATE_LARGE)
        return (int64_t)operation->operand * (operation->argument ? 1 : 8);
    if (operation->opcode == ALLOCATE_SMALL)
        return 8 * operation->argument + 8;
    return operation->opcode == PUSH ? 8 : 0;
}

/* They are listed last first. */
static struct unwind_rule replay(const struct operation *operations, size_t count, uint64_t offset,
                                 uint32_t frame_offset)
{
    int64_t depth = 8, from_bp = 0, fp_offset = 0;
    bool has_frame = false;

    while (count-- && operations[count].end <= offset) {
        const struct operation *operation = &operations[count];

        depth += bytes_taken_by(operation);
        if (operation->opcode == PUSH && operation->argument == WINDOWS_RBP && !fp_offset)
            fp_offset = -depth;
        if (operation->opcode == SET_FRAME || operation->opcode == SET_FRAME_FAR) {
            has_frame = true;
            from_bp = depth - INT64_C(16) * (operation->opcode == SET_FRAME ? frame_offset
                                                                            : operation->operand);
        }
    }
    return unwind_rule_of(has_frame ? DWARF_FP : DWARF_SP, has_frame ? from_bp : depth, fp_offset);
}

struct unwind_rule coreclr_unwind_rule(struct cursor info, uint64_t offset)
{
    struct operation operations[MAX_OPERATIONS];
    uint64_t header = cursor_uint(&info, 4);
    struct cursor slots = cursor_part(&info, 2 * (header >> 16 & 0xff));
    size_t count = 0;

    while (cursor_left(&slots)) {
        uint64_t slot = cursor_uint(&slots, 2);
        struct operation *operation = &operations[count++];

        *operation = (struct operation){slot & 0xff, slot >> 8 & 0xf, slot >> 12 & 0xf};
        operation->operand = (uint32_t)cursor_uint(&slots, operand_bytes(operation));
    }
    if (slots.failed || (header & 7) != 1) /* its version */
        return (struct unwind_rule){UNWIND_NONE};
    return replay(operations, count, offset, (uint32_t)(header >> 28));
}

struct code_range coreclr_part_range(struct memory_reader *reader, const struct part_table *table,
                                     uint32_t index)
{
    struct runtime_function part;

    memory_read(reader, table->address + index * sizeof(part), &part, sizeof(part));
    return (struct code_range){table->base + part.begin, MAX(part.end, part.begin) - part.begin};
}

struct unwind_rule coreclr_part_rule(struct memory_reader *reader, const struct part_table *table,
                                     uint32_t index, uint64_t offset)
{
    uint64_t place = memory_field(reader, table->address + index * sizeof(struct runtime_function),
                                  offsetof(struct runtime_function, unwind_info), 4);
    uint8_t info[MAX_UNWIND_INFO_BYTES];

    /* A short read is usual: the heap's last page may end before the longest UNWIND_INFO would. */
    return coreclr_unwind_rule(
        memory_prefix(reader->memory, table->base + place, info, sizeof(info)), offset);
}
