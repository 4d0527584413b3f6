#include "il_search.h"

#include "names.h"

#define MAX_STEPS 2000 /* instructions, in each pass */
#define HOT_INLINE_BYTES 1024
#define MAX_TARGETS 32 /* of one indirect call */
#define CLUE_DEPTH 2

enum reach {
    REACH_OWN,      /* the method's own instructions */
    REACH_SMALL,    /* and those of small callees */
    REACH_HOT,      /* of large ones too */
    REACH_INDIRECT, /* and of what delegates and virtual calls may lead to */
};

struct search {
    const struct il_query *query;
    struct goal goal;
    enum reach reach;
    int steps_left;
    struct chain path;
    struct chain found; /* what all the ways to the goal share. Its length is 0 if there is none */
    GPtrArray *lambdas; /* the methods that the clues make delegates of. NULL until it is needed */
};

static void visit(struct search *search, struct method *method, struct il_span span,
                  const struct generic_scope *scope);

/* Where only offsets differ, the first way stays. */
static void add_way(struct search *search, enum alloc_reason reason)
{
    struct chain *found = &search->found;
    const struct chain *path = &search->path;
    unsigned shared = 0;

    if (!found->length) {
        *found = *path;
        found->reason = reason;
        return;
    }
    while (shared < MIN(found->length, path->length) &&
           found->links[shared].method == path->links[shared].method)
        shared++;
    if (shared < found->length && method_is_frameworks(found->links[shared].method))
        found->reason = search->goal.type ? REASON_CALL : REASON_UNKNOWN;
    if (shared < path->length && method_is_frameworks(path->links[shared].method))
        reason = REASON_CALL;
    found->reason = found->reason == reason ? reason : REASON_UNKNOWN;
    found->length = shared;
}

static void visit_callee(struct search *search, struct method *callee,
                         const struct generic_scope *scope)
{
    static const unsigned depths[] = {[REACH_SMALL] = 6, [REACH_HOT] = 3, [REACH_INDIRECT] = 6};
    uint32_t most = search->reach == REACH_SMALL ? search->query->inline_bytes : HOT_INLINE_BYTES;

    if (!callee || search->path.length > depths[search->reach])
        return;

    const struct il_body *body = method_body(callee);

    if (!body->is_apart && (body->size <= most || body->is_aggressive))
        visit(search, callee, (struct il_span){0, NO_IL}, scope);
}

static void gather_lambdas(struct search *search, struct method *method, unsigned depth)
{
    const struct il_body *body = method_body(method);

    for (uint32_t i = 0; i < body->count && search->lambdas->len < MAX_TARGETS; i++) {
        const struct il_instruction *instruction = &body->instructions[i];
        bool is_lambda = instruction->op == IL_FUNCTION;
        struct method *callee = (is_lambda || (depth && instruction_calls(instruction))) &&
                                        search->steps_left-- > MAX_STEPS / 2
                                    ? method_callee(method, instruction->token)
                                    : NULL;

        if (callee && is_lambda && !g_ptr_array_find(search->lambdas, callee, NULL))
            g_ptr_array_add(search->lambdas, callee);
        else if (callee && !is_lambda && !method_is_frameworks(callee))
            gather_lambdas(search, callee, depth - 1);
    }
}

static const GPtrArray *lambdas_of(struct search *search)
{
    if (search->lambdas)
        return search->lambdas;
    search->lambdas = g_ptr_array_new();
    for (unsigned depth = 0; depth <= CLUE_DEPTH; depth += CLUE_DEPTH) {
        for (struct method *const *clue = search->query->clues; *clue; clue++)
            gather_lambdas(search, *clue, depth);
    }
    return search->lambdas;
}

static void visit_targets(struct search *search, const struct method *method,
                          const struct il_instruction *call)
{
    const char *name = metadata_member_name(method_metadata(method), call->token);
    const struct method *declared = method_callee(method, call->token);
    const struct method *home =
        declared && !method_is_frameworks(declared) ? declared : search->query->clues[0];
    const GPtrArray *targets = !strcmp(name, "Invoke") ? lambdas_of(search)
                               : home                  ? method_virtual_neighbours(home, name)
                                                       : NULL;

    for (guint i = 0; targets && targets->len <= MAX_TARGETS && i < targets->len; i++)
        visit_callee(search, targets->pdata[i], NULL);
}

static void visit(struct search *search, struct method *method, struct il_span span,
                  const struct generic_scope *scope)
{
    const struct il_body *body = method_body(method);
    struct link *link = &search->path.links[search->path.length++];

    for (uint32_t i = 0; i < body->count && method_metadata(method); i++) {
        const struct il_instruction *instruction = &body->instructions[i];

        if (!il_span_has(span, instruction->offset) || search->steps_left-- <= 0)
            continue;
        *link = (struct link){method, instruction->offset};
        if (goal_is_met(search->goal, method, instruction, scope)) {
            add_way(search, goal_reason(search->goal, method, instruction));
        } else if (search->reach != REACH_OWN && instruction_calls(instruction)) {
            visit_callee(
                search, method_callee(method, instruction->token),
                &(struct generic_scope){method_metadata(method), instruction->token, scope});
            if (search->reach == REACH_INDIRECT && instruction->op == IL_CALL_VIRTUAL)
                visit_targets(search, method, instruction);
        }
    }
    search->path.length--;
}

static bool try_pass(struct search *search, struct goal goal, struct il_span span, enum reach reach)
{
    search->goal = goal;
    search->reach = reach;
    search->steps_left = MAX_STEPS;
    if (reach <= REACH_SMALL || search->query->is_guided)
        visit(search, search->query->method, span, NULL);
    return search->found.length;
}

static bool try_instruction(struct search *search, struct goal goal,
                            const struct il_instruction *instruction)
{
    struct method *method = search->query->method;

    if (!goal_is_met(goal, method, instruction, NULL))
        return false;
    search->found = (struct chain){
        1, .reason = goal_reason(goal, method, instruction), {{method, instruction->offset}}};
    return true;
}

/* Optimised code is not always where its map says. Calls are not followed from outside the span,
 * which finds more wrong frames than right ones. */
static bool try_nearby(struct search *search, struct goal goal, struct il_span span)
{
    const struct il_body *body = method_body(search->query->method);
    const struct il_instruction *all = body->instructions;
    struct il_span statement = il_span_of_statement(span);
    uint32_t before = 0, after = 0;

    while (before < body->count && all[before].offset < span.start)
        after = ++before;
    if ((before && goal.type && il_span_follows(span, all[before - 1].offset) &&
         try_instruction(search, goal, &all[before - 1])) ||
        try_pass(search, goal, span, REACH_OWN) || try_pass(search, goal, span, REACH_SMALL) ||
        (statement.end != span.end && (try_pass(search, goal, statement, REACH_OWN) ||
                                       try_pass(search, goal, statement, REACH_SMALL))))
        return true;
    for (int steps = 0; steps < MAX_STEPS && (before || after < body->count); steps++) {
        bool goes_back = after == body->count || (before && span.start - all[before - 1].offset <
                                                                all[after].offset - span.start);

        if (try_instruction(search, goal, goes_back ? &all[--before] : &all[after++]))
            return true;
    }
    return false;
}

/* A lambda can be inlined along with all of LINQ between it and its maker, through virtual calls
 * that only the JIT's profile knows. Then the frames between the two are left out. */
static bool try_lambdas(struct search *search, struct goal goal, struct il_span span)
{
    struct method *method = search->query->method;
    const struct il_body *body = method_body(method);
    uint32_t offset = span.start;

    *search = (struct search){search->query, goal,         REACH_INDIRECT,
                              MAX_STEPS,     search->path, .lambdas = search->lambdas};
    for (uint32_t i = 0; i < body->count; i++) {
        if (il_span_has(span, body->instructions[i].offset) &&
            instruction_calls(&body->instructions[i]))
            offset = body->instructions[i].offset;
    }
    search->path.links[search->path.length++] = (struct link){method, offset};
    for (guint i = 0; i < lambdas_of(search)->len; i++)
        visit_callee(search, search->lambdas->pdata[i], NULL);
    search->path.length--;
    return search->found.length;
}

/* Otherwise nothing says that the user's code has any part in it. */
static bool may_be_in_lambda(const struct il_query *query)
{
    struct goal goal = query->goal;

    return query->is_guided && (!method_is_frameworks(query->method) ||
                                !(goal.callee ? method_is_frameworks(goal.callee)
                                              : name_is_frameworks(goal.type->name)));
}

static bool is_lambda(const struct method *method)
{
    const char *name = method && method_metadata(method)
                           ? metadata_member_name(method_metadata(method), method->token)
                           : "";

    return strstr(name, ">b__") || strstr(name, ">m__");
}

static bool find(struct search *search, struct goal goal, struct il_span span)
{
    const struct goal any_delegate = {.is_any_delegate = true};
    struct il_span statement = il_span_of_statement(span);

    if (is_lambda(goal.callee))
        return try_nearby(search, any_delegate, span) ||
               try_pass(search, any_delegate, statement, REACH_HOT);
    if (try_nearby(search, goal, span) || try_pass(search, goal, statement, REACH_HOT) ||
        try_pass(search, goal, statement, REACH_INDIRECT) ||
        (may_be_in_lambda(search->query) && try_lambdas(search, goal, statement)))
        return true;
    return goal.callee && (try_pass(search, any_delegate, statement, REACH_OWN) ||
                           try_pass(search, any_delegate, statement, REACH_SMALL));
}

struct chain il_search_strictly(const struct il_query *query)
{
    struct search search = {query, .path.is_inferred = true};
    bool is_found =
        (query->goal.type || query->goal.callee) && find(&search, query->goal, query->span);

    g_clear_pointer(&search.lambdas, g_ptr_array_unref);
    return is_found ? search.found : (struct chain){0};
}

struct chain il_search(const struct il_query *query)
{
    struct il_span span = query->span;
    struct chain found = il_search_strictly(query);

    if (found.length)
        return found;
    return (struct chain){
        1,
        .reason = goal_reason_if_unmet(query->goal, query->method, il_span_of_statement(span)),
        {{query->method, span.end ? span.start : OFFSET_UNKNOWN}}};
}
