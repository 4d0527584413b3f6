/* What both the metadata's readers and their users need. */
#pragma once

#include <allocbpf/cleanup.h>

#define TOKEN_METHOD_DEF 0x06000000U
#define TOKEN_ROW_MASK 0x00ffffffU
#define MAX_METADATA_BYTES (256U << 20)

struct metadata;

void metadata_free(struct metadata *metadata);
DEFINE_AUTOPTR(Metadata, metadata)
