/* --symbol-path: gives lines to the locations that lack them, from symbol files in folders of the
 * user's. It stands between a recorder or a log, and whoever takes their events. */
#pragma once

#include <allocbpf/cleanup.h>
#include <allocbpf/event.h>

/* Lists the files in `folders` and below them. That may be NULL. The caller owns the result. */
struct symbol_path *symbol_path_new(const GPtrArray *folders, struct event_sink next);
void symbol_path_free(struct symbol_path *path);
DEFINE_AUTOPTR(SymbolPath, symbol_path)

struct event_sink symbol_path_sink(struct symbol_path *path);
