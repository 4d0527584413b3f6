/* The results of `doctor`, and their two forms. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* some mode does not work, or works less well */
    CHECK_FAILED,  /* the default mode does not work */
};

struct checks {
    json_t *rows; /* an array */
    bool has_failed;
};

/* As in an error, the first line says what is so, and any others what to do about it. */
G_GNUC_PRINTF(4, 5)
void checks_add(struct checks *checks, enum check_status status, const char *name,
                const char *format, ...);

/* To standard output, with how to record without sudo. */
void checks_print_text(const struct checks *checks);
void checks_print_json(const struct checks *checks);
