/* Arming USDT probes. libbpf can, but some versions from 1.3 on do it through uprobe_multi even on
 * a kernel whose filter passes only a process's first thread. */
#pragma once

#include "source.h"

struct usdt_arming {
    const struct source_state *state; /* its `links` get one for each probe point */
    struct bpf_program *program;
    const struct usdt_probe *probe;
};

/* Arms every probe point in one of the target's modules, and checks that the process now has the
 * probes.
 */
bool usdt_arm(const struct usdt_arming *arming, const struct module *module, GError **error);

/* For a file that the target may not have loaded yet. */
bool usdt_arm_file(const struct usdt_arming *arming, const char *path, GError **error);
