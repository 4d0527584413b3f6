/* Errors travel up as GError, and only user/cli prints them. A message says what failed and why
 * on its first line, and what to do about it on the next. */
#pragma once

#include <allocbpf/cleanup.h>
#include <stdarg.h>
#include <stdbool.h>

#define ALLOCBPF_ERROR g_quark_from_static_string("allocbpf-error")

enum error_code {
    ERROR_FAILED,
    ERROR_USAGE,
    ERROR_DENIED,        /* more privileges would cure it */
    ERROR_NO_RUNTIME,    /* the process has not loaded a runtime that we know, or not yet */
    ERROR_STARTING,      /* its runtime is loaded, and will soon be fit to record */
    ERROR_UNKNOWN_BUILD, /* of a runtime: waiting will not help */
};

/* Sets `error` and returns false, so that a caller can `return fail(...)`. */
G_GNUC_PRINTF(3, 4)
static inline bool fail(GError **error, enum error_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(ALLOCBPF_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}
