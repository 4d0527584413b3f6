/* A method's IL (ECMA-335, II.25.4 and III), reduced to the instructions that call, allocate or
 * rethrow. */
#pragma once

#include "metadata.h"

#define MAX_IL_BYTES (1U << 20)

enum il_op {
    IL_CALL,
    IL_CALL_VIRTUAL, /* also any call after `constrained.` */
    IL_CALL_POINTER,
    IL_NEW_OBJECT,
    IL_NEW_DELEGATE,
    IL_NEW_ARRAY,
    IL_BOX,      /* also `constrained.`, which boxes a value that inherits the method */
    IL_FUNCTION, /* takes a method's address */
    IL_RETHROW,
};

struct il_instruction {
    uint32_t offset, token;
    uint32_t op : 8; /* enum il_op */
    uint32_t
        callee : 24; /* for an array, how many later is the call that it ends the arguments of */
};

struct il_body {
    uint32_t size;      /* of the IL. 0 if it has none */
    bool is_apart;      /* it is never inlined */
    bool is_aggressive; /* it is inlined whatever its size */
    uint32_t count;
    struct il_instruction instructions[];
};

/* Neither returns NULL, and the caller frees the result. What cannot be decoded is left out. */
struct il_body *il_decode(struct cursor il);
struct il_body *il_read(const struct metadata *metadata, uint32_t token);

/* The IL itself, which the caller owns. It is empty if there is none. */
GBytes *il_bytes(const struct metadata *metadata, uint32_t token);

/* Where a state machine's MoveNext suspends with that state, or OFFSET_UNKNOWN. */
uint32_t il_find_await(struct cursor il, int32_t state);
