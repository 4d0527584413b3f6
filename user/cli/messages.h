/* Everything that allocbpf says on standard error. */
#pragma once

#include <glib.h>

/* "allocbpf: TEXT". Each line is made printable, since names in it come from outside. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* Has it say what the other layers give to g_message. */
void say_messages_of_layers(void);

/* "allocbpf: WHAT: CAUSE", and the cure. `what` may be NULL. */
void say_error(const char *what, const GError *error);
