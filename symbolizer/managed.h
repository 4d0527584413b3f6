/* What the symbolizer asks of a managed runtime. Each runtime's folder implements it. */
#pragma once

#include "lines/il_map.h"
#include "process/process.h"

struct code_place {
    uint64_t address;
    bool is_call;                /* `address` is the byte before a return address */
    const struct module *module; /* that holds it, or NULL */
};

/* What was taken for a return address may be where a signal came. */
enum interruption {
    NOT_INTERRUPTED,
    INTERRUPTED,
    INTERRUPTED_IN_DIVISION,
};

/* What is known of the code at one address. */
struct code_info {
    char *name; /* the caller frees it; NULL if unknown */
    enum symbol_kind kind;
    enum method_form form;
    const char *work; /* as in struct symbol, like the next */
    bool is_bare;
    struct unwind_rule rule;
    uint64_t start;             /* of the method's body */
    struct code_range function; /* that a jump must leave to be a tail call; may be empty */
    struct il_code il;
    uint64_t dynamic_method; /* the runtime's handle, if it was made at run time and so has no IL */
    enum interruption interruption;
    bool is_handler;   /* a catch, filter or finally with a frame of its own, and its method's FP */
    bool is_jit;       /* made in this process, so a perf map may list it */
    bool is_transient; /* may be freed at any GC */
    bool is_unloadable; /* may be freed with its assembly */
};

struct managed;
struct listing;

/* The last five before `free` may be NULL. */
struct managed_ops {
    /* Returns false if the code there is not managed. */
    bool (*find_code)(struct managed *managed, const struct code_place *place,
                      struct code_info *code);

    /* Fills in the sizes, and returns the name for the caller to free; NULL if it is no type,
     * and NAME_UNKNOWN if it is one whose name cannot be read now. */
    char *(*find_type)(struct managed *managed, uint64_t handle, struct type_info *type);

    /* Fills in the name, the kind, the form, and the IL's assembly and token. */
    void (*find_method)(struct managed *managed, uint64_t handle, struct code_info *code);

    /* As symbolizer_list_loaded. */
    bool (*list_loaded)(struct managed *managed, struct listing *listing);

    /* Our spelling of a name in this runtime's perf map, for the caller to free. */
    char *(*respell)(const char *perf_map_name, enum symbol_kind *kind);

    /* `frame` is a managed caller of the runtime's code, and has that rule. If the call was staged
     * by the runtime's signal handler, restores the registers that the method really had. */
    void (*undo_staged_call)(struct stack_sample *frame, enum interruption interruption,
                             struct unwind_rule rule);

    /* Appends what is at the `tree` of a struct il_code. */
    void (*read_tree)(struct managed *managed, struct code_range place, struct inline_tree *tree);

    /* Appends the handles of the methods that a dynamic method calls, as uint64_t. */
    void (*list_callees)(struct managed *managed, uint64_t dynamic_method, GArray *handles);

    /* Whether a binary other than its own is a part of the runtime. */
    bool (*owns)(const struct module *module);

    /* Drops all that it has cached of the process. */
    void (*forget)(struct managed *managed);

    void (*free)(struct managed *managed);
};

struct managed {
    const struct managed_ops *ops;
    const struct module *module;    /* the runtime's own binary */
    const char *perf_map_setting;   /* what a user does to get a perf map */
    const char *perf_map_directory; /* NULL for /tmp */
    uint32_t inline_bytes;          /* these two as in struct il_query */
    bool is_guided;

    /* What a function of the runtime's own, and all that it calls, is busy with: a name such as
     * "[GC]", WORK_OTHER if only the rest of the stack can tell, or NULL if it is no work of the
     * runtime's. `start` is in the module's file, and `symbol` may
     * be NULL. So may this. */
    const char *(*work_of)(void *context, const struct module *module, uint64_t start,
                           const char *symbol);
    void *work_context;
};
