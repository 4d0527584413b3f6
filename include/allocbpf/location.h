/* Where in its method a frame is, and what is known of that place. Logs hold the enums' numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OFFSET_UNKNOWN UINT32_MAX

/* Why a line allocates. */
enum alloc_reason {
    REASON_UNKNOWN,
    REASON_NEW,
    REASON_ARRAY,
    REASON_BOX,
    REASON_CLOSURE,
    REASON_DELEGATE,
    REASON_PARAMS,
    REASON_ITERATOR,
    REASON_ASYNC,
    REASON_CONCAT,
    REASON_CALL,    /* inside a method that the line calls */
    REASON_RETHROW, /* no allocation: a `throw;`, or a rethrow that has no stack */
    REASON_COUNT,
};

/* What the search for a module's symbol file came to. A later one says more. */
enum lines_state {
    LINES_MISSING,
    LINES_DAMAGED,
    LINES_WINDOWS_PDB, /* the older format, which is not read */
    LINES_OTHER_BUILD,
    LINES_FOUND,
    LINES_STATE_COUNT,
};

/* An assembly or a native binary. Its ids are hex digits, or "" if they are not known. */
struct event_module {
    uint32_t id;
    enum lines_state lines;
    const char *name;     /* of its file, without a folder */
    const char *build_id; /* an assembly's MVID, or an ELF file's build ID */
    const char *pdb_id;
};

struct source_line {
    const char *file;     /* as the compiler saw it. "" if it is not known, like the next */
    const char *checksum; /* of the file: MD5, SHA-1 or SHA-256 in hex, as its length tells */
    uint32_t line;        /* 0 if it is not known */
};

/* The module, token and offset are all that is needed to find the line later. */
struct event_location {
    uint32_t id, module;
    uint32_t token;  /* the method's, in the module's metadata. 0 if it is native */
    uint32_t offset; /* in the method's IL, or if it is native in the module. Or OFFSET_UNKNOWN */
    uint32_t line;
    bool is_native;
    bool is_inlined;             /* into its caller's frame */
    bool is_inferred;            /* the runtime did not say that it is inlined */
    uint8_t reason;              /* enum alloc_reason, in the innermost frame of an allocation */
    const char *file, *checksum; /* as in struct source_line */
    const char *signature;       /* "(int, string)", or "" */
};

static inline void location_set_line(struct event_location *location, struct source_line line)
{
    location->file = line.file;
    location->checksum = line.checksum;
    location->line = line.line;
}
