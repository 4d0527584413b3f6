/* The ways in which a report can name frames, and tell stacks apart. */
#pragma once

enum spelling {
    SPELLING_COMPILED = 0,    /* as the runtime has it, for scripts and other tools */
    SPELLING_SOURCE = 1,      /* for people: see source_names.h */
    SPELLING_BY_LINE = 2,     /* with either: stacks differ if their lines do */
    SPELLING_BY_INLINING = 4, /* with that: also if a frame is inlined in only one */
    SPELLING_COUNT = 8,
};
