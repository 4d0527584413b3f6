/* What the name of a method says about it, and CoreCLR's spelling of names in its perf map. */
#pragma once

#include <allocbpf/event.h>
#include <allocbpf/symbolizer.h>

/* Much of the runtime is written in C#. `name` is a finished name, or NULL. */
enum symbol_kind coreclr_kind_of(const char *name);

/* The finished name of a dynamic method or of an IL stub, for the caller to free. */
char *coreclr_dynamic_method_name(const char *name, enum symbol_kind *kind);

/* As managed_ops.respell. */
char *coreclr_respell(const char *perf_map_name, enum symbol_kind *kind);
