#include "usdt_probes.h"

#include "binary/usdt_notes.h"

#include <allocbpf/error.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

/* Probe points with equal operands share a spec, which stays for the recording. */
static bool store_spec(const struct usdt_arming *arming, const struct usdt_spec *spec,
                       uint32_t *index)
{
    int fd = bpf_object__find_map_fd_by_name(arming->state->source->object, "usdt_specs");
    struct usdt_spec stored;

    for (*index = 0; *index < MAX_USDT_SPECS && !bpf_map_lookup_elem(fd, index, &stored);
         ++*index) {
        if (!stored.is_used)
            return !bpf_map_update_elem(fd, index, spec, BPF_ANY);
        if (!memcmp(&stored, spec, sizeof(stored)))
            return true;
    }
    return false;
}

/* Returns what is in the way, or NULL. */
static const char *arm_point(const struct usdt_arming *arming, const struct elf_image *image,
                             const struct usdt_point *site, uint64_t *offset)
{
    uint64_t semaphore = 0;
    struct usdt_spec spec;
    uint32_t index;

    if (!usdt_parse_operands(site->operands, &spec))
        return "one of its arguments is not a constant, a register or memory at a register";
    if (!elf_image_offset_of(image, site->address, offset) ||
        (site->semaphore && !elf_image_offset_of(image, site->semaphore, &semaphore)))
        return "its note points outside the file";
    if (!store_spec(arming, &spec, &index))
        return "its probe points pass their arguments in over " G_STRINGIFY(MAX_USDT_SPECS) " ways";

    uint64_t cookie = (uint64_t)index << COOKIE_SPEC_SHIFT |
                      (uint64_t)arming->state->target->index * MAX_POINTS_PER_TARGET;
    int cause = uprobes_link(arming->state->context->uprobes,
                             &(struct uprobe_points){arming->program, arming->state->target->pid,
                                                     image, 1, offset, &cookie, &semaphore},
                             arming->state->links);

    return cause ? g_strerror(cause) : NULL;
}

/* `module` is NULL if the target need not have loaded the file. */
static bool arm_points(const struct usdt_arming *arming, const struct elf_image *image,
                       const char *name, const struct module *module, GError **error)
{
    const struct usdt_probe *probe = arming->probe;
    g_autoptr(GArray) points = usdt_points_of(image, probe->provider, probe->name);
    const char *problem = points->len ? NULL : "the file does not have it";

    for (guint i = 0; i < points->len && !problem; i++) {
        uint64_t offset = 0;

        problem = arm_point(arming, image, &g_array_index(points, struct usdt_point, i), &offset);
        if (!problem && module &&
            !probe_check_placed(arming->state->target->process, module, offset, error))
            return false;
    }
    return !problem || fail(error, ERROR_FAILED,
                            "the probe %s:%s in %s cannot be armed: %s.\nList a file's probes "
                            "with: readelf --notes FILE",
                            probe->provider, probe->name, name, problem);
}

bool usdt_arm(const struct usdt_arming *arming, const struct module *module, GError **error)
{
    return arm_points(arming, module->image, module->name, module, error);
}

bool usdt_arm_file(const struct usdt_arming *arming, const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(ElfImage) image = fd < 0 ? NULL : elf_image_open(fd);

    if (!image)
        return fail(error, ERROR_FAILED, "%s cannot be read.\nInstall allocbpf again.", path);
    return arm_points(arming, image, path, NULL, error);
}
