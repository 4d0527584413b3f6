/* What the harnesses share. ./dev fuzz builds and runs them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void append(int fd, const uint8_t *bytes, size_t size)
{
    g_assert_true(write(fd, bytes, size) == (ssize_t)size);
}

static inline int file_holding(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    append(fd, bytes, size);
    return fd;
}

/* Reads all of a name, so that the sanitizer sees one that does not end. Takes it over. */
static inline void use_name(char *name)
{
    g_free(g_strdup(name));
    g_free(name);
}
