/* The assemblies of a process, and their methods: the IL, what it calls, and the lines. An
 * assembly is known by its MVID, so loading it again adds nothing. */
#pragma once

#include "il_map.h"
#include "metadata/il.h"
#include "process/process.h"

#include <allocbpf/location.h>

/* There is one for each MethodDef, and it lives as long as its struct assemblies. */
struct method {
    struct assembly *assembly;
    uint32_t token;
    struct il_body *body;  /* see method_body */
    struct symbol *symbol; /* the caller's to use; NULL at first */
};

/* `process` must outlive the result, which the caller owns. */
struct assemblies *assemblies_new(struct process *process);
void assemblies_free(struct assemblies *all);

/* Gives back what is read from the process and from files, and trusts no address any more. */
void assemblies_trim(struct assemblies *all);

/* NULL if the code has no IL that can be read. With `may_have_moved`, another assembly may have
 * taken the place of one whose unloading we did not hear of. */
struct method *assemblies_method(struct assemblies *all, const struct il_code *code,
                                 bool may_have_moved);

/* NULL if its assembly is gone. It is valid until the next call of the two above. */
const struct metadata *method_metadata(const struct method *method);

/* Never NULL. */
const struct il_body *method_body(struct method *method);

/* What a token in its IL names, or NULL if that is in no assembly that we can find. */
struct method *method_callee(const struct method *method, uint32_t token);

/* The virtual methods of its assembly that have this name, as struct method; or NULL. */
const GPtrArray *method_virtual_neighbours(const struct method *method, const char *name);

bool method_is_frameworks(const struct method *method);

/* Its assembly, whose id is the caller's to use. The line's texts are valid until the next call. */
struct event_module *method_module(const struct method *method);
struct source_line method_line(struct method *method, uint32_t offset);
