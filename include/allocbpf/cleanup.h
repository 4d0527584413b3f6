/* Giving back what was taken, on every way out of a function. */
#pragma once

#include <glib.h>
#include <unistd.h>

/* For g_autoptr(Type): `struct name` is freed by name_free. */
#define DEFINE_AUTOPTR(Type, name)                                                                 \
    typedef struct name Type;                                                                      \
    G_DEFINE_AUTOPTR_CLEANUP_FUNC(Type, name##_free)

static inline void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}
