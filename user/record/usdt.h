/* Arming USDT probes. libbpf can, but some versions from 1.3 on do it through uprobe_multi even on
 * a kernel whose filter passes only a process's first thread. */
#pragma once

#include "target.h"
#include "uprobes.h"

struct usdt_arming {
    const struct uprobes *uprobes;
    const struct target *target;
    struct bpf_object *object;
    struct bpf_program *program; /* of `object` */
    const struct usdt_probe *probe;
    GPtrArray *links; /* from uprobe_links_new; it gets one for each site */
};

/* Arms every site in one of the target's modules, and checks that the process now has the probes.
 */
bool usdt_arm(const struct usdt_arming *arming, const struct module *module, GError **error);

/* For a file that the target may not have loaded yet. */
bool usdt_arm_file(const struct usdt_arming *arming, const char *path, GError **error);
