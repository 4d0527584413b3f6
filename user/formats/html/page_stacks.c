#include "page_stacks.h"

#include "frame_style.h"

struct page_stacks {
    const struct report *report;
    struct call_tree *frames; /* only for its numbers of frames */
    struct packed_tree *tree;

    /* Sites come in the order of their stacks. */
    uint32_t last_pid, last_stack, last_node;
};

struct page_stacks *page_stacks_new(const struct report *report)
{
    return g_memdup2(&(struct page_stacks){report, call_tree_new(), packed_tree_new()},
                     sizeof(struct page_stacks));
}

void page_stacks_free(struct page_stacks *stacks)
{
    if (!stacks)
        return;
    packed_tree_free(stacks->tree);
    call_tree_free(stacks->frames);
    g_free(stacks);
}

uint32_t page_stacks_child(struct page_stacks *stacks, uint32_t parent, struct frame frame)
{
    return packed_tree_child(stacks->tree, parent, call_tree_frame(stacks->frames, frame));
}

uint32_t page_stacks_add(struct page_stacks *stacks, const struct site_row *site, bool has_type)
{
    if (site->stack == STACK_EMPTY || site->stack != stacks->last_stack ||
        site->pid != stacks->last_pid) {
        struct site_path path;

        site_path_of(&path, stacks->report, site, report_process_label(stacks->report, site->pid),
                     has_type);
        stacks->last_node = 0;
        for (size_t i = 0; i + has_type < path.depth; i++)
            stacks->last_node = page_stacks_child(stacks, stacks->last_node, path.frames[i]);
        stacks->last_pid = site->pid;
        stacks->last_stack = site->stack;
    }
    return has_type ? page_stacks_child(stacks, stacks->last_node,
                                        (struct frame){site->type, FRAME_TYPE})
                    : stacks->last_node;
}

static int style_of(struct frame frame)
{
    if (frame.kind == FRAME_PROCESS)
        return STYLE_PROCESS;
    return frame.is_mine ? STYLE_MINE : (int)frame_style_of(frame);
}

json_t *page_stacks_pack(struct page_stacks *stacks, struct packer *packer, uint32_t **places)
{
    *places = packed_tree_sort(stacks->tree);

    json_t *tree = packer_tree(packer, stacks->tree);

    FOR_EACH_ROW (const struct frame, frame, stacks->frames->frames)
        packer_add(packer, packer_text(packer, frame->name));
    json_object_set_new(tree, "names", packer_column(packer));
    FOR_EACH_ROW (const struct frame, frame, stacks->frames->frames)
        packer_add(packer, style_of(*frame));
    json_object_set_new(tree, "styles", packer_column(packer));
    return tree;
}
