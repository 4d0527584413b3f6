#include "goal.h"

#include "metadata/references.h"
#include "names.h"

#define STRING_TYPE "System.String"
#define STRING_ALLOCATOR "FastAllocateString"
#define NULLABLE "System.Nullable<"

/* Both are the target's bytes, and GLib aborts on what is not UTF-8. */
static bool matches(const char *pattern, const char *name)
{
    g_autofree char *valid_pattern = g_utf8_make_valid(pattern, -1);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);

    return g_pattern_match_simple(valid_pattern, valid_name);
}

static bool allocates(const struct type_info *type, const struct method *method,
                      const struct il_instruction *instruction, const struct generic_scope *scope)
{
    const struct metadata *metadata = method_metadata(method);
    enum il_op op = instruction->op;

    /* On .NET 10 that allocator has an overload which calls it. */
    if (!strcmp(type->name, STRING_TYPE))
        return op == IL_CALL &&
               !strcmp(metadata_member_name(metadata, instruction->token), STRING_ALLOCATOR) &&
               strcmp(metadata_member_name(metadata, method->token), STRING_ALLOCATOR) != 0;
    if (type->is_value ? op != IL_BOX
                       : op != IL_NEW_OBJECT && op != IL_NEW_DELEGATE &&
                             (op != IL_NEW_ARRAY || !type->element_bytes))
        return false;

    g_autofree char *spelled = signature_type_pattern(metadata, instruction->token, scope);
    g_autofree char *pattern =
        spelled ? g_strconcat(spelled, op == IL_NEW_ARRAY ? "[]" : "", NULL) : NULL;

    if (!pattern || op != IL_BOX || !g_str_has_prefix(pattern, NULLABLE))
        return pattern && matches(pattern, type->name);
    pattern[strlen(pattern) - 1] = '\0';
    return matches(pattern + strlen(NULLABLE), type->name);
}

/* Or a virtual method that it may override. */
static bool calls(const struct method *callee, const struct method *method,
                  const struct il_instruction *instruction)
{
    const struct metadata *home = method_metadata(callee), *metadata = method_metadata(method);

    if (!home || !instruction_calls(instruction))
        return false;

    const char *name = metadata_member_name(metadata, instruction->token);
    const char *wanted = metadata_member_name(home, callee->token);

    /* That is what the runtime calls for `new string`. */
    if (!strcmp(wanted, "Ctor") && instruction->op == IL_NEW_OBJECT) {
        g_autofree char *type = signature_type_pattern(metadata, instruction->token, NULL);

        return !g_strcmp0(type, STRING_TYPE);
    }
    if (strcmp(name_of_member(name), name_of_member(wanted)) != 0 ||
        signature_parameter_count(metadata, instruction->token) !=
            signature_parameter_count(home, callee->token))
        return false;

    const struct method *target = method_callee(method, instruction->token);
    bool may_be_replaced = instruction->op == IL_CALL_VIRTUAL && target &&
                           method_metadata(target) &&
                           metadata_is_virtual(method_metadata(target), target->token);

    return target == callee || !target ||
           (may_be_replaced && (metadata_is_virtual(home, callee->token) || strchr(wanted, '.')));
}

bool goal_is_met(struct goal goal, const struct method *method,
                 const struct il_instruction *instruction, const struct generic_scope *scope)
{
    const struct metadata *metadata = method_metadata(method);

    if (!metadata)
        return false;
    if (goal.type)
        return allocates(goal.type, method, instruction, scope);
    if (goal.callee)
        return calls(goal.callee, method, instruction);
    return goal.is_any_delegate &&
           (instruction->op == IL_CALL_POINTER ||
            (instruction->op == IL_CALL_VIRTUAL &&
             !strcmp(metadata_member_name(metadata, instruction->token), "Invoke")));
}

/* A long row of `+` becomes an array for String.Concat. */
static enum alloc_reason reason_of_array(const struct method *method,
                                         const struct il_instruction *array)
{
    const struct method *callee =
        array->callee ? method_callee(method, array[array->callee].token) : NULL;
    const struct metadata *home = callee ? method_metadata(callee) : NULL;

    if (!home || !metadata_takes_params(home, callee->token))
        return REASON_ARRAY;

    g_autofree char *name = metadata_method_name(home, callee->token);

    return g_strcmp0(name, STRING_TYPE ".Concat") ? REASON_PARAMS : REASON_CONCAT;
}

/* Both Roslyn's names and mcs's. */
static enum alloc_reason reason_of_object(const struct method *method, uint32_t constructor)
{
    g_autofree char *name = metadata_method_name(method_metadata(method), constructor);
    const char *type = name && strrchr(name, '+') ? strrchr(name, '+') : "";
    const struct method *callee =
        *type && type[1] == '<' ? method_callee(method, constructor) : NULL;

    if (strstr(type, "<>c__DisplayClass") || strstr(type, ">c__AnonStorey"))
        return REASON_CLOSURE;
    if (strstr(type, ">c__Iterator"))
        return REASON_ITERATOR;
    if (strstr(type, ">c__async"))
        return REASON_ASYNC;

    enum method_form form = callee && method_metadata(callee)
                                ? metadata_owner_form(method_metadata(callee), callee->token)
                                : FORM_UNKNOWN;

    return form == FORM_ASYNC ? REASON_ASYNC : form == FORM_ITERATOR ? REASON_ITERATOR : REASON_NEW;
}

enum alloc_reason goal_reason(struct goal goal, const struct method *method,
                              const struct il_instruction *instruction)
{
    if (!goal.type)
        return REASON_UNKNOWN;
    switch (instruction->op) {
    case IL_BOX:
        return REASON_BOX;
    case IL_NEW_DELEGATE:
        return REASON_DELEGATE;
    case IL_NEW_ARRAY:
        return reason_of_array(method, instruction);
    case IL_NEW_OBJECT:
        return goal.type->element_bytes ? REASON_ARRAY
                                        : reason_of_object(method, instruction->token);
    default:
        return REASON_NEW;
    }
}

/* A span that also makes an object may be throwing that. */
static bool only_rethrows(const struct il_body *body, struct il_span span)
{
    bool rethrows = false;

    for (uint32_t i = 0; i < body->count; i++) {
        const struct il_instruction *instruction = &body->instructions[i];

        if (!il_span_has(span, instruction->offset))
            continue;
        if (instruction->op == IL_NEW_OBJECT)
            return false;
        rethrows |= instruction->op == IL_RETHROW;
    }
    return rethrows;
}

/* A value on the heap is a box. And if the span calls only libraries, one of them was inlined. */
enum alloc_reason goal_reason_if_unmet(struct goal goal, struct method *method, struct il_span span)
{
    const struct il_body *body = method_body(method);
    enum alloc_reason reason = REASON_UNKNOWN;

    if (!goal.type)
        return !goal.callee && only_rethrows(body, span) ? REASON_RETHROW : REASON_UNKNOWN;
    if (goal.type->is_value)
        return REASON_BOX;
    for (uint32_t i = 0; i < body->count; i++) {
        const struct il_instruction *instruction = &body->instructions[i];

        if (!il_span_has(span, instruction->offset) || !instruction_calls(instruction))
            continue;

        const struct method *callee = method_callee(method, instruction->token);

        if (!callee || !method_is_frameworks(callee))
            return REASON_UNKNOWN;
        reason = REASON_CALL;
    }
    return reason;
}
