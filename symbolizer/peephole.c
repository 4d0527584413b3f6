#include "peephole.h"

#define LEAST_BYTES 64
#define NEAR_BYTES 2048 /* copying more than this costs more than a system call */
#define PAGE_BYTES 4096

void peephole_init(struct peephole *peephole, const struct process *process)
{
    peephole->process = process;
    peephole->address = peephole->size = 0;
}

static bool has(const struct peephole *peephole, uint64_t address, size_t size)
{
    uint64_t offset = address - peephole->address;

    return offset <= peephole->size && size <= peephole->size - offset;
}

static bool move_to(struct peephole *peephole, uint64_t address, size_t size)
{
    bool is_read = process_read(peephole->process, address, peephole->bytes, size);

    peephole->address = address;
    peephole->size = is_read ? size : 0;
    return is_read;
}

void peephole_cover(struct peephole *peephole, uint64_t address, size_t size)
{
    if (!has(peephole, address, size))
        move_to(peephole, address, MIN(size, PEEPHOLE_BYTES));
}

uint64_t peephole_uint(struct peephole *peephole, uint64_t address, size_t size)
{
    if (!has(peephole, address, size)) {
        bool is_next = address - peephole->address < peephole->size + NEAR_BYTES;
        size_t wanted = CLAMP(is_next ? 4 * peephole->size : 0, LEAST_BYTES, PEEPHOLE_BYTES);

        /* The next page may not be there. */
        if (!move_to(peephole, address, wanted))
            move_to(peephole, address, MAX(PAGE_BYTES - address % PAGE_BYTES, size));
    }
    return cursor_uint_at(cursor_over(peephole->bytes, peephole->size), address - peephole->address,
                          size);
}
