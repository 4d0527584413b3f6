/* The results of `doctor`, and their two forms. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* some mode does not work, or works less well */
    CHECK_FAILED,  /* the default mode does not work */
};

typedef struct checks Checks;

struct checks *checks_new(void);
void checks_free(struct checks *checks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checks, checks_free)

/* As in an error, the first line says what is so, and any others what to do about it. */
G_GNUC_PRINTF(4, 5)
void checks_add(struct checks *checks, enum check_status status, const char *name,
                const char *format, ...);

bool checks_have_failed(const struct checks *checks);

/* To standard output, with how to record without sudo. */
void checks_print_text(const struct checks *checks);
void checks_print_json(const struct checks *checks);
