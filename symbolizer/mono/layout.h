/* Where Mono keeps things. Offsets that its exported accessors give away are read from their code;
 * the rest are the same from 6.8 to 6.12, and are listed here. */
#pragma once

#include "arch/program.h"
#include "process/process.h"

#define MAX_MONO_VERSION_BYTES 32

struct mono_layout {
    char version[MAX_MONO_VERSION_BYTES];

    uint32_t vtable_class;
    uint32_t class_element, class_rank, class_size, class_element_size;
    uint32_t class_outer, class_name, class_namespace, class_type, class_image, class_parent;
    uint32_t method_class, method_name, method_token;
    uint32_t jit_info_start, jit_info_size;
    uint32_t array_length, string_length;
    uint32_t domain_jit_table, domain_name;

    /* Globals, by their addresses in the file. */
    uint64_t root_domain, domain_count, domains, unwind_cache;
};

enum {
    MONO_STRING_BASE_BYTES = 22,
    MONO_ARRAY_BASE_BYTES = 32,
    MONO_ARRAY_BOUND_BYTES = 8,
    MONO_VTABLE_TAG_MASK = 7, /* the GC's bits in an object's first word */

    MONO_TYPE_DATA = 0,
    MONO_TYPE_KIND = 10,
    MONO_ARRAY_TYPE_ELEMENT = 0,
    MONO_ARRAY_TYPE_RANK = 8,
    MONO_GENERIC_CLASS_OPEN = 0,
    MONO_GENERIC_CLASS_INSTANCE = 8,
    MONO_INSTANCE_COUNT = 4, /* the low 22 bits */
    MONO_INSTANCE_TYPES = 8,

    MONO_DOMAIN_VTABLES_FROM_NAME = 8, /* a GPtrArray */

    MONO_IMAGE_BYTES = 16, /* its file, or NULL if it is emitted */
    MONO_METHOD_FLAGS = 32,
    MONO_TRAMPOLINE_NAME = 16,

    MONO_JIT_TABLE_DOMAIN = 0,
    MONO_JIT_TABLE_COUNT = 8,
    MONO_JIT_TABLE_CHUNKS = 16,
    MONO_JIT_INFO_METHOD = 0,
    MONO_JIT_INFO_UNWIND_INDEX = 24,
    MONO_JIT_INFO_FLAGS = 32,
    MONO_JIT_INFO_MAP = 48,
    MONO_JIT_INFO_BYTES = 56,
};

/* A process that runs Mono. */
struct mono_view {
    struct process *process;
    const struct module *module;
    struct mono_layout layout;
    struct page_cache *pages; /* for names; mostly NULL */
};

/* Reads the version and the layout from Mono's binary. On failure, sets `error` to the check that
 * failed; `layout->version` is filled in even then, if the binary has one. */
bool mono_layout_find(struct program *program, struct mono_layout *layout, GError **error);

/* The rule at `code_offset` bytes into a method, anywhere but in its epilogue. */
struct unwind_rule mono_unwind_rule(struct cursor ops, uint64_t code_offset);

/* Each CPU's folder has the rest. */

/* The field of its first argument that an exported function reads first, or last. */
bool accessor_field(struct program *program, const char *name, bool is_last, uint32_t *offset);

/* These give addresses in the file, or 0. The first is of the global that an exported function
 * loads after `skipped` others. */
uint64_t accessor_global(struct program *program, const char *name, int skipped);
uint64_t accessor_unwind_cache(struct program *program);

/* The first text that an exported function refers to and that `accepts` takes, or "". */
const char *accessor_text(struct program *program, const char *name, bool (*accepts)(const char *));
