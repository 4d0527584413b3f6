/* The family of colours that a frame has in a flame graph. The page knows these numbers. */
#pragma once

#include "call_tree.h"

enum frame_style {
    STYLE_OTHER,
    STYLE_MANAGED,
    STYLE_TYPE,
    STYLE_NATIVE,
    STYLE_KERNEL,
};

/* A log does not say where a frame's code is from, but its name nearly always does. */
static inline enum frame_style frame_style_of(struct frame frame)
{
    const char *name = frame.name;

    if (frame.kind != FRAME_METHOD)
        return frame.kind == FRAME_TYPE ? STYLE_TYPE : STYLE_OTHER;
    if (g_str_has_suffix(name, "_[k]") || !strcmp(name, NAME_KERNEL))
        return STYLE_KERNEL;
    if (name[0] == '[')
        return STYLE_OTHER;
    if (!strchr(name, '.') || strstr(name, "::") || strstr(name, "+0x") || name[0] == '(')
        return STYLE_NATIVE;
    return strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") || !g_str_is_ascii(name) ? STYLE_MANAGED
                                                                                : STYLE_NATIVE;
}
