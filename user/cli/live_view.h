/* Shows a recording's figures each second, in GLib's default main context. */
#pragma once

#include "options.h"

struct live_view;

/* Not beside a launched command or a pager, which have the terminal too. */
bool live_view_is_wanted(const struct options *options);

/* `profile` must outlive the result, which the caller owns. Freeing it takes it off the screen. */
struct live_view *live_view_new(struct profile *profile);
void live_view_free(struct live_view *view);
