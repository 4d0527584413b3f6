/* Text in the columns of a terminal or of a monospaced font. It must be valid UTF-8. */
#pragma once

#include <glib.h>

/* CJK characters take two, and combining ones none. */
size_t columns_of(const char *text);

/* Appends as much as fits, with ".." if that is not all. */
void append_cut(GString *line, const char *text, size_t columns);

/* The same, but a name first loses its namespaces, and then its type. */
void append_name(GString *line, const char *name, size_t columns);
