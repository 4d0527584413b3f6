/* An assembly's PE file, on disk or as a runtime has loaded it. */
#pragma once

#include "code_range.h"
#include "process/memory.h"

/* Where in `memory` the metadata of the image that begins at `base` lies. Empty if it has none. */
struct code_range pe_image_find_metadata(const struct memory *memory, uint64_t base);
