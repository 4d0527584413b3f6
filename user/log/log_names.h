/* From a file's own ids to a catalog's. A file may use an id
 * before it defines it, and may define it again for something else. */
#pragma once

#include "catalog.h"

struct log_names;

/* A stack as the file has it, outermost frame first. */
struct log_stack {
    size_t depth;
    uint64_t methods[MAX_STACK_DEPTH];
    bool is_truncated;
};

/* `catalog` must outlive the result, which the caller owns. */
struct log_names *log_names_new(struct catalog *catalog);
void log_names_free(struct log_names *names);

void log_names_define_class(struct log_names *names, uint64_t class_id, const char *name);
void log_names_define_vtable(struct log_names *names, uint64_t vtable, uint64_t class_id);

/* A wrapper is the runtime's glue, which stacks leave out. */
void log_names_define_method(struct log_names *names, uint64_t method, const char *name,
                             enum method_form form, bool is_wrapper);

uint32_t log_names_class(struct log_names *names, uint64_t class_id);
uint32_t log_names_vtable(struct log_names *names, uint64_t vtable);
uint32_t log_names_method(struct log_names *names, uint64_t method);

bool log_names_is_wrapper(struct log_names *names, uint64_t method);

/* From 1. It rises when a method that a stack may have used is defined. */
uint64_t log_names_generation(const struct log_names *names);

/* The name of its class, or NULL if that is not known yet. */
const char *log_names_vtable_text(const struct log_names *names, uint64_t vtable);

/* With `is_to_leaf`, the wrappers that the innermost other method calls stay. */
uint32_t log_names_stack(struct log_names *names, const struct log_stack *stack, bool is_to_leaf);

/* The other kinds of id, which only our own records have. One that is not defined is 0. */
void log_names_define_id(struct log_names *names, enum id_kind kind, uint32_t id_in_file,
                         uint32_t id);
uint32_t log_names_id(const struct log_names *names, enum id_kind kind, uint32_t id_in_file);

/* Names the vtables that were used before they were defined. */
void log_names_finish(struct log_names *names);
