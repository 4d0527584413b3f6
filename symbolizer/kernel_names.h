/* The names of the kernel's functions. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct kernel_names;

/* Reads what has the form of /proc/kallsyms; `file` may be NULL. The caller owns the result. */
struct kernel_names *kernel_names_read(FILE *file);
void kernel_names_free(struct kernel_names *names);

/* NULL if it is not known, as when the kernel hides its addresses from us. */
const char *kernel_name_at(const struct kernel_names *names, uint64_t address);
