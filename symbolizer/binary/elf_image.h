/* An ELF file: its bytes, symbols, function bounds and unwind rules. Addresses are the
 * file's own virtual addresses. Nothing here needs .symtab or debug data. */
#pragma once

#include "arch/unwind.h"
#include "mapped_elf.h"

/* Takes over `fd`. Returns NULL, with `fd` closed, for anything but an ELF file for this CPU.
 * Many processes map one file, so it has one image for as long as anyone holds that. Any thread may
 * use an image. */
struct elf_image *elf_image_open(int fd);
void elf_image_free(struct elf_image *image);
DEFINE_AUTOPTR(ElfImage, elf_image)

int elf_image_fd(const struct elf_image *image);

/* This, the memos and the symbol table need elf_lock. */
Elf *elf_image_elf(const struct elf_image *image);

/* Gives back the memory that reading the files has taken. It comes back as it is needed. */
void elf_images_release_pages(void);

/* What others have worked out from the file, under keys of theirs. */
GData **elf_image_memos(struct elf_image *image);

/* The file's bytes from `address` to the end of its segment; a failed cursor outside the file. */
struct cursor elf_image_bytes(const struct elf_image *image, uint64_t address);

/* Both return false outside the loaded segments. `offset` may be rounded down to a page. */
bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset);
bool elf_image_code_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);

/* The address of the first C string in the loaded segments that holds `text`, or 0. */
uint64_t elf_image_find_string(const struct elf_image *image, const char *text);

/* The address of a symbol that the file exports, in the version that a new program gets; or 0.
 * A program's global symbols count too. */
uint64_t elf_image_export(const struct elf_image *image, const char *name);

/* What the loader makes the pointer at `address` point at, or 0 if it is not into this file. */
uint64_t elf_image_pointer(const struct elf_image *image, uint64_t address);

/* The address of the first such pointer to `target`, or 0. */
uint64_t elf_image_pointer_to(const struct elf_image *image, uint64_t target);

struct elf_pointer {
    uint64_t place, target;
};

/* All such pointers, as the file lists them, which is by place. The caller owns the array. */
GArray *elf_image_pointers(const struct elf_image *image);

/* The image owns the table. */
struct symbol_table *elf_image_symbols(struct elf_image *image);

/* The name of the function that holds `address`, or NULL. */
const char *elf_image_symbol_at(struct elf_image *image, uint64_t address);

/* Every function that has unwind data, as struct code_range, sorted. The image owns the array. */
const GArray *elf_image_functions(struct elf_image *image);

/* The function that holds `address`, or NULL. */
const struct code_range *elf_image_function_at(struct elf_image *image, uint64_t address);

struct unwind_rule elf_image_unwind_rule(struct elf_image *image, uint64_t address);
