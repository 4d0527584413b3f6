/* Four questions about a live process: what is this address called, how do I unwind from it, where
 * in the source is it, and what is this type. Answers are cached, so ask while the code or type is
 * alive. A symbolizer is used by one thread at a time. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/cursor.h>
#include <allocbpf/location.h>
#include <allocbpf/method_form.h>

struct process;
struct managed;
struct code_point;
struct il_code;

/* Where the names of JIT code come from. */
enum symbol_source {
    SYMBOLS_AUTO,
    SYMBOLS_RUNTIME,
    SYMBOLS_PERF_MAP,
};

enum symbol_kind {
    SYMBOL_MANAGED,   /* a method that someone wrote */
    SYMBOL_RUNTIME,   /* the runtime's own code: its binary, its stubs and its wrappers */
    SYMBOL_C_LIBRARY, /* where threads begin, among other things */
    SYMBOL_NATIVE,
};

/* A symbol lives as long as its symbolizer. */
struct symbol {
    enum symbol_kind kind;
    const char *name; /* NULL while the perf map does not list the code: see symbolizer_name */
    uint64_t address; /* of code that has no name yet */
    uint32_t tag;     /* the caller's to use; 0 at first */
    enum method_form form;
    const char *work; /* of the runtime's own code: see struct managed. Or NULL */
    bool is_bare;     /* native code whose name is only its address */
};

/* An object takes `base_bytes`, plus `element_bytes` times the u32 at `length_offset`, rounded up
 * to 8. It lives until symbolizer_forget. */
struct type_info {
    const char *name;
    uint32_t base_bytes, element_bytes, length_offset;
    bool is_filler; /* not an object, but a gap between objects */
    bool is_value;  /* its objects are boxes */
    uint32_t tag;   /* the caller's to use; 0 at first */
};

/* A thread's registers, and a copy of its stack. */
struct stack_sample {
    uint64_t pc, sp, fp;
    uint64_t memory_address;
    struct cursor memory;

    /* For its async flow: the record that it came with, or else whether its thread is still there.
     */
    uint32_t tid;
    uint64_t time_ns;
    bool is_asleep;
};

/* Its point is valid until the symbolizer next unwinds or forgets. */
struct stack_frame {
    struct symbol *symbol;
    struct code_point *point;
    uint64_t sp;
};

/* A method at one place in it. A real frame has one, and another for each inlined method. */
struct source_frame {
    struct symbol *symbol;
    struct event_module *module; /* NULL if it has no location. Its id is the caller's to use */
    struct event_location location;
};

/* The caller's own numbers for such a frame. */
struct frame_tags {
    uint32_t method, location;
};

struct frame_query {
    const struct stack_frame *frames; /* the one that is asked about, and then its callers */
    size_t count;

    /* What it is doing tells where in it it is. At most one is set. */
    const struct code_point *callee;
    const struct type_info *type; /* that it allocates */

    /* Is called for each source frame that is new, whose texts are valid only meanwhile. */
    struct frame_tags (*tag)(void *context, const struct source_frame *frame);
    void *context;
};

/* One frame of an unwinding, for a simpler unwinder to repeat. */
struct stack_step {
    struct symbol *symbol;
    struct code_point *point;
    uint64_t pc, sp;
    bool is_transient; /* its code may be freed at any GC */
    /* If `is_plain`, the caller's SP is `cfa_offset` above SP or FP, the return address is just
     * below that, and its FP is at `fp_offset` from there, or with 0 still in the register. */
    bool is_plain, is_from_fp;
    int32_t cfa_offset, fp_offset;
};

/* `process` must outlive the result, which the caller owns. */
struct symbolizer *symbolizer_new(struct process *process, enum symbol_source source);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_AUTOPTR(Symbolizer, symbolizer)

/* The process has a managed runtime, which must outlive the symbolizer. Types need one. */
void symbolizer_set_managed(struct symbolizer *symbolizer, struct managed *managed);

/* Stores up to `capacity` frames, innermost first, and returns how many. `is_whole` tells whether
 * the last one is the thread's first. An exception's handler counts as its method's frame, and the
 * frames that the exception is leaving do not count. `steps` may be NULL; it gets a struct
 * stack_step for every frame, those too. */
size_t symbolizer_unwind(struct symbolizer *symbolizer, const struct stack_sample *sample,
                         struct stack_frame *frames, size_t capacity, bool *is_whole,
                         GArray *steps);

/* The tags of a real frame's source frames, outermost first. They are valid as long as its point.
 */
const struct frame_tags *symbolizer_source_frames(struct symbolizer *symbolizer,
                                                  const struct frame_query *query, size_t *count);

/* The symbol of the method with that IL, or NULL. */
struct symbol *symbolizer_method_with(struct symbolizer *symbolizer, const struct il_code *code);

/* The tags of a state machine's MoveNext, at the await where it has that state. Only the last two
 * members of `query` count. The method's tag is 0 if it is not known. */
struct frame_tags symbolizer_awaiter(struct symbolizer *symbolizer, const struct il_code *code,
                                     int32_t state, const struct frame_query *query);

/* The symbol's name. For one that had none, looks at the perf map again, and may return NULL. */
const char *symbolizer_name(struct symbolizer *symbolizer, struct symbol *symbol);

/* The type that an object's first word stands for, or NULL if it is not one. If its name cannot be
 * read it is NAME_UNKNOWN, and a later call may give another type_info that has the name. */
struct type_info *symbolizer_type(struct symbolizer *symbolizer, uint64_t handle);

/* The same, but only among the types that were asked for before. It reads nothing. */
struct type_info *symbolizer_known_type(const struct symbolizer *symbolizer, uint64_t handle);

/* The method that a runtime's own handle stands for, compiled or not. */
struct symbol *symbolizer_method(struct symbolizer *symbolizer, uint64_t handle);

/* Calls `found` with the name of each method that the process has compiled or prepared to run, of
 * each type that it has loaded, and of every type in the program's own assemblies. A method that
 * was only ever inlined is in no frame, and is not listed. Each name comes once in the symbolizer's
 * life, so a later call gives what is new. Returns false if some may be missing. */
bool symbolizer_list_loaded(struct symbolizer *symbolizer,
                            void (*found)(void *context, bool is_type, const char *name),
                            void *context);

/* Time has passed: the target may have loaded more code, or freed a dynamic method. */
void symbolizer_advance(struct symbolizer *symbolizer);

/* The target exits, or unloads code and types and may use their addresses again. */
void symbolizer_forget(struct symbolizer *symbolizer);

/* Gives back the memory that naming new code takes. It comes back as it is needed. */
void symbolizer_trim(struct symbolizer *symbolizer);

/* What is wrong with the perf map, if the user should know; else NULL. */
const char *symbolizer_perf_map_problem(struct symbolizer *symbolizer);
