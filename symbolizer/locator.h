/* What is at an address: chooses between the runtime's tables, the perf map and the ELF files, and
 * remembers the answers. */
#pragma once

#include "managed.h"

struct locator;

/* It is valid until the next call. */
struct location {
    struct symbol *symbol;
    struct unwind_rule rule;
    enum interruption interruption;
    uint64_t start;
    uint64_t valid_until_ns; /* 0: always */
    bool is_jit, is_handler, is_transient;
};

/* These are as the symbolizer's functions of the same names. */
struct locator *locator_new(struct process *process, enum symbol_source source);
void locator_free(struct locator *locator);
void locator_set_managed(struct locator *locator, struct managed *managed);
void locator_advance(struct locator *locator);
void locator_forget(struct locator *locator);
const char *locator_name(struct locator *locator, struct symbol *symbol);
const char *locator_perf_map_problem(struct locator *locator);

/* `pc` is a return address if `is_caller`. */
const struct location *locator_find(struct locator *locator, uint64_t pc, bool is_caller);

/* Whether the process has code of any kind at `address`. */
bool locator_has_code(struct locator *locator, uint64_t address);

/* As symbolizer_method. */
struct symbol *locator_method(struct locator *locator, uint64_t handle);
