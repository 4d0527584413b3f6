/* Where a process's memory is, and the native memory that it holds. */
#include "codec.h"

#define PART(key, part) FIELD(key, memory.pages[part])

const struct codec memory_codec = {
    .kinds = {{EVENT_MEMORY,
               {"memory",
                {PART("managed", MEMORY_MANAGED), PART("code", MEMORY_CODE),
                 PART("loader", MEMORY_LOADER), PART("native", MEMORY_NATIVE),
                 PART("stacks", MEMORY_STACKS), PART("files", MEMORY_FILES),
                 PART("gen0", MEMORY_GEN0), PART("gen1", MEMORY_GEN1), PART("gen2", MEMORY_GEN2),
                 PART("loh", MEMORY_LOH), PART("poh", MEMORY_POH),
                 PART("fragmented", MEMORY_FRAGMENTED)},
                .is_sparse = true}},
              {EVENT_MEMORY_LIMIT, {"limit", {FIELD("bytes", limit_bytes)}}},
              {EVENT_NATIVE,
               {"held",
                {FIELD("stack", native.stack), FIELD("bytes", native.bytes),
                 FIELD("n", native.count), FIELD("samples", native.samples)}}}},
};
