/* The helpers that instrumented JIT code calls, to count branches and note the types that it meets.
 */
#include "coreclr/finders.h"

#define MAX_HELPER_BYTES 400
#define MAX_BYTES_BETWEEN 8
#define SHIFT 0xc1
#define SHIFT_BYTES 3
#define LEFT 0xe0 /* and a register */
#define RIGHT 0xe8
#define REGISTER_MASK 7

/* Each draws a random number, with the three shifts of xorshift32. */
static bool has_xorshift(struct cursor code, G_GNUC_UNUSED uint64_t address,
                         G_GNUC_UNUSED const void *unused)
{
    static const uint8_t shifts[][2] = {{LEFT, 13}, {RIGHT, 17}, {LEFT, 5}};
    size_t seen = 0, end = 0;

    for (size_t at = 0; code.size < MAX_HELPER_BYTES && at + SHIFT_BYTES <= code.size; at++) {
        if (at > end + MAX_BYTES_BETWEEN)
            seen = 0;
        if (code.bytes[at] != SHIFT || (code.bytes[at + 1] & ~REGISTER_MASK) != shifts[seen][0] ||
            code.bytes[at + 2] != shifts[seen][1])
            continue;
        if (++seen == G_N_ELEMENTS(shifts))
            return true;
        end = at + SHIFT_BYTES;
    }
    return false;
}

GPtrArray *coreclr_select_pgo_helpers(struct program *program)
{
    return program_select(program, has_xorshift, NULL);
}
