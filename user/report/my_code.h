/* Which assemblies, libraries and methods are the user's: by default, or as --my-code says. */
#pragma once

#include "arena.h"

#include <stdbool.h>

enum code_kind {
    CODE_PLACEHOLDER, /* such as NAME_UNKNOWN */
    CODE_KERNEL,
    CODE_NATIVE,
    CODE_MANAGED,
};

/* For a frame without a location, whose name nearly always tells. */
enum code_kind code_kind_of(const char *name);

/* Both take a file's name, or a frame's that begins with one. */
bool library_is_of_runtime(const char *name);
bool library_is_of_system(const char *name);

/* Whether the runtime or ASP.NET Core has that assembly, or the namespace of that method. */
bool assembly_is_of_framework(const char *file);
bool method_is_of_framework(const char *name);

struct my_code;

/* NULL if there are no `patterns`, which may be NULL too. */
struct my_code *my_code_new(Arena *arena, const GPtrArray *patterns);

/* Whether any pattern is for that module or method. */
bool my_code_has_module(struct my_code *code, const char *file);
bool my_code_has_method(struct my_code *code, const char *name);

/* Whether that pattern was, in any of those calls. */
bool my_code_has_matched(const struct my_code *code, guint pattern);
