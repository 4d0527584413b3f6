/* Where the libraries are that a launched command loads for --calls. */
#pragma once

#include <glib.h>

/* Beside our executable, or in its installation. Returns NULL and sets `error` if they are missing,
 * if the command could not read them, or if someone else could replace them. The caller frees the
 * result. */
char *agents_find(GError **error);
