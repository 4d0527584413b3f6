/* How CoreCLR describes a field. */
#pragma once

#include <stdint.h>

#define ELEMENT_TYPE_VALUE 0x11
#define ELEMENT_TYPE_CLASS 0x12

struct field_desc {
    uint64_t owner;
    uint32_t row : 24, is_static : 1, is_per_thread : 1, is_in_image : 1, : 5;
    uint32_t offset : 27, element_type : 5;
};
