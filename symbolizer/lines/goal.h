/* What a frame is known to be doing: it allocates a type, or calls the next frame's method. A map
 * gives only a span of IL, and this tells which instruction is meant. */
#pragma once

#include "assemblies.h"
#include "metadata/signatures.h"

#include <allocbpf/symbolizer.h>

#define MAX_CHAIN_LINKS 24

/* At most one is set. */
struct goal {
    const struct type_info *type;
    const struct method *callee;
    bool is_any_delegate; /* it calls a delegate, or through a pointer */
};

/* The methods in one real frame, outermost first. Each calls the next. */
struct chain {
    unsigned length;
    bool is_inferred;
    enum alloc_reason reason;
    struct link {
        struct method *method;
        uint32_t offset;
    } links[MAX_CHAIN_LINKS];
};

/* `instruction` is one of `method`'s, and `scope` may be NULL. */
bool goal_is_met(struct goal goal, const struct method *method,
                 const struct il_instruction *instruction, const struct generic_scope *scope);

/* Why an instruction that meets the goal allocates. */
enum alloc_reason goal_reason(struct goal goal, const struct method *method,
                              const struct il_instruction *instruction);

/* What can be said when no instruction in or under the span meets it. */
enum alloc_reason goal_reason_if_unmet(struct goal goal, struct method *method,
                                       struct il_span span);

static inline bool instruction_calls(const struct il_instruction *instruction)
{
    return instruction->op == IL_CALL || instruction->op == IL_CALL_VIRTUAL ||
           instruction->op == IL_NEW_OBJECT;
}
