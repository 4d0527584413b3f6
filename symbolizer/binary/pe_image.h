/* An assembly's PE file, on disk or as a runtime has loaded it. */
#pragma once

#include "elf_image.h"

/* Where in `fd` the metadata of the image that begins at `base` lies. Empty if it has none. */
struct code_range pe_image_find_metadata(int fd, uint64_t base);
