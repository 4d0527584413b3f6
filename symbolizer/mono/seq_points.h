/* Mono's maps from native code to IL, which it keeps for stack traces even without --debug. */
#pragma once

#include "lines/il_map.h"
#include "process/memory.h"

/* The span of an offset in native code: from the rows themselves, from the address of a
 * JIT-compiled method's MonoSeqPointInfo, and from a precompiled method's frame data. */
struct il_span mono_span_in_rows(struct cursor bytes, bool has_debug_data, uint64_t native);
struct il_span mono_span_in_jit_code(const struct memory *memory, uint64_t info, uint64_t native);
struct il_span mono_span_in_aot_code(struct cursor frame, uint64_t native);

/* The flags that open such frame data. */
enum {
    FRAME_IS_SHARED = 1,
    FRAME_HAS_CLAUSES = 4,
    FRAME_HAS_MAP = 8,
    FRAME_IS_LLVM = 16,
    FRAME_HAS_HOLES = 32,
    FRAME_HAS_SIZE = 128,
};
