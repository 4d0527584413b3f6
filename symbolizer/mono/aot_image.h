/* An assembly that Mono compiled ahead of time, such as mscorlib.dll.so. Its methods are in no JIT
 * table and have no .eh_frame, and its .debug_frame is wrong after each prologue, so we read the
 * tables that Mono itself reads. */
#pragma once

#include "listing.h"

/* Finds the metadata of an assembly by its name and module id. Returns NULL if it is not there. */
struct assembly_source {
    const struct metadata *(*find)(void *context, const char *name, const char *id);
    void *context;
};

/* Returns NULL if `elf` is not an AOT image of a known format. It must outlive the result. */
struct aot_image *aot_image_open(struct elf_image *elf);
void aot_image_free(struct aot_image *image);
DEFINE_AUTOPTR(AotImage, aot_image)

/* `address` is in the file's terms. Returns false if no method holds it. */
bool aot_image_find(struct aot_image *image, uint64_t address, struct assembly_source source,
                    struct code_info *code);

/* Lists the methods that have run, for an assembly of the framework, and otherwise all. The process
 * has loaded the image at `bias`. Returns false if their names cannot be had. */
bool aot_image_list(struct aot_image *image, const struct process *process, uint64_t bias,
                    struct assembly_source source, struct listing *listing);
