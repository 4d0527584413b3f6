/* The results of `doctor`, and their two forms. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* some mode does not work, or works less well */
    CHECK_FAILED,  /* the default mode does not work */
};

typedef struct checkup Checkup;

struct checkup *checkup_new(void);
void checkup_free(struct checkup *checkup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkup, checkup_free)

/* As in an error, the first line says what is so, and any others what to do about it. */
G_GNUC_PRINTF(4, 5)
void checkup_add(struct checkup *checkup, enum check_status status, const char *name,
                 const char *format, ...);

bool checkup_has_failed(const struct checkup *checkup);

/* To standard output, with how to record without sudo. */
void checkup_print_text(const struct checkup *checkup);
void checkup_print_json(const struct checkup *checkup);
