/* The family of colours that a frame has in a flame graph. The page knows these numbers. */
#pragma once

#include "call_tree.h"
#include "my_code.h"

enum frame_style {
    STYLE_OTHER,
    STYLE_MANAGED,
    STYLE_TYPE,
    STYLE_NATIVE,
    STYLE_KERNEL,
    STYLE_MINE, /* only the page has these two */
    STYLE_PROCESS,
};

static inline enum frame_style frame_style_of(struct frame frame)
{
    static const enum frame_style styles[] = {[CODE_PLACEHOLDER] = STYLE_OTHER,
                                              [CODE_KERNEL] = STYLE_KERNEL,
                                              [CODE_NATIVE] = STYLE_NATIVE,
                                              [CODE_MANAGED] = STYLE_MANAGED};

    if (frame.kind != FRAME_METHOD)
        return frame.kind == FRAME_TYPE ? STYLE_TYPE : STYLE_OTHER;
    return styles[code_kind_of(frame.method ? frame.method : frame.name)];
}
