#pragma once

#include <criterion/criterion.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Files of Debian's Mono 6.8, which ./dev test installs. */
#define MONO_BINARY "/usr/bin/mono-sgen"
#define MSCORLIB "/usr/lib/mono/4.5/mscorlib.dll"
#define MSCORLIB_AOT "/usr/lib/mono/aot-cache/amd64/mscorlib.dll.so"

/* An open file in memory that holds these bytes. */
int file_holding(const void *bytes, size_t size);

GByteArray *contents_of_fd(int fd);
GByteArray *contents_of(const char *path);

/* Overwrites `count` random bytes in [from, to), often with the values that end or extend things.
 */
void damage(GRand *random, GByteArray *bytes, size_t from, size_t to, int count);

/* Frees `actual`. */
void assert_text(char *actual, const char *expected);
