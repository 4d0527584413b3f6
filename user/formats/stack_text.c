#include "stack_text.h"

#include "line_rows.h"

#define LINES_OF_A_FRAME 3
#define FRAMES_WITHOUT_MINE 5

/* A frame of all the stacks that were joined into one. */
struct text_frame {
    const char *name, *file;
    uint32_t lines[LINES_OF_A_FRAME + 1], line_count; /* the lowest, in order */
    bool is_mine, is_inlined, is_inferred, is_shown;
};

static void add_line(struct text_frame *frame, const struct event_location *location)
{
    int order = frame->file ? strcmp(location->file, frame->file) : -1;
    uint32_t at = 0;

    if (!location->line || order > 0) /* overloads or builds may have several files */
        return;
    if (order < 0)
        frame->line_count = 0;
    frame->file = location->file;
    while (at < frame->line_count && frame->lines[at] < location->line)
        at++;
    if (at > LINES_OF_A_FRAME || (at < frame->line_count && frame->lines[at] == location->line))
        return;
    frame->line_count = MIN(frame->line_count + 1, LINES_OF_A_FRAME + 1);
    memmove(frame->lines + at + 1, frame->lines + at,
            (frame->line_count - 1 - at) * sizeof(*frame->lines));
    frame->lines[at] = location->line;
}

/* Of struct text_frame. The caller owns the result. */
static GArray *frames_of(const struct name_table *names, uint32_t stack)
{
    g_autoptr(GArray) stacks = name_table_unjoin(names, stack);
    GArray *frames = ROWS_OF(text_frame);
    struct located_frame located[MAX_STACK_DEPTH];

    for (guint i = 0; i < stacks->len; i++) {
        guint depth = (guint)name_table_located(names, g_array_index(stacks, uint32_t, i), located);

        g_array_set_size(frames, MAX(frames->len, depth));
        for (guint at = 0; at < depth; at++) {
            struct text_frame *frame = row_at(frames, at);

            frame->name = located[at].name;
            frame->is_mine |= located[at].is_mine;
            frame->is_inlined |= located[at].location->is_inlined;
            frame->is_inferred |= located[at].location->is_inferred;
            add_line(frame, located[at].location);
        }
    }
    return frames;
}

static struct text_frame *frame_at(const GArray *frames, guint index)
{
    return &g_array_index(frames, struct text_frame, index);
}

/* First the innermost frame, the user's, and those that the user's call. */
static void choose_frames(GArray *frames, struct stack_style style)
{
    size_t left = style.frames;
    bool has_mine = false;

    for (guint i = 0; i < frames->len; i++) {
        struct text_frame *frame = frame_at(frames, i);
        bool is_called = i + 1 < frames->len && frame[1].is_mine;

        frame->is_shown = left && (!i || frame->is_mine || (is_called && left > 1));
        left -= frame->is_shown;
        has_mine |= frame->is_mine;
    }
    if (style.folds)
        left = has_mine ? 0 : MIN(left, FRAMES_WITHOUT_MINE - 1);
    for (guint i = 0; i < frames->len && left; i++) {
        left -= !frame_at(frames, i)->is_shown;
        frame_at(frames, i)->is_shown = true;
    }
}

/* How many of their innermost frames are the same. */
static guint shared_depth(const GArray *a, const GArray *b)
{
    guint depth = 0;

    while (depth < MIN(a->len, b->len) && frame_at(a, depth)->name == frame_at(b, depth)->name)
        depth++;
    return depth;
}

static int compare_stacks(const void *left, const void *right)
{
    const GArray *a = *(GArray *const *)left, *b = *(GArray *const *)right;
    guint depth = shared_depth(a, b);

    if (depth == MIN(a->len, b->len))
        return order_of(a->len, b->len);
    return strcmp(frame_at(a, depth)->name, frame_at(b, depth)->name);
}

static void show(GArray *frames, guint index)
{
    if (index < frames->len)
        frame_at(frames, index)->is_shown = true;
}

/* Any two stacks show the first frame in which they differ. In sorted stacks, that is at the least
 * depth that neighbours between them share. */
static void show_differences(const GPtrArray *stacks)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_autofree guint *shared = g_new0(guint, stacks->len + 1);

    g_ptr_array_extend(sorted, (GPtrArray *)stacks, NULL, NULL);
    g_ptr_array_sort(sorted, compare_stacks);
    for (guint i = 1; i < sorted->len; i++) {
        guint depth = shared[i] = shared_depth(sorted->pdata[i - 1], sorted->pdata[i]);

        for (guint other = i; other-- && depth;) {
            show(sorted->pdata[other], depth);
            show(sorted->pdata[i], depth);
            depth = MIN(depth, shared[other]);
        }
    }
}

static char *text_of_frame(const struct text_frame *frame, const char *prefix)
{
    GString *text = g_string_new(prefix);

    g_string_append(text, frame->name);
    for (uint32_t i = 0; i < frame->line_count; i++) {
        if (!i)
            g_string_append_printf(text, " in %s:%u", source_base_name(frame->file),
                                   frame->lines[i]);
        else if (i < LINES_OF_A_FRAME)
            g_string_append_printf(text, ", %u", frame->lines[i]);
        else
            g_string_append(text, ", ...");
    }
    if (frame->is_inlined)
        g_string_append(text, frame->is_inferred ? MARK_INFERRED : MARK_INLINED);
    return g_string_free(text, false);
}

static char *text_of_gap(const GArray *frames, guint from, guint to)
{
    const char *plural = to - from > 1 ? "s" : "";
    bool has_mine = false;

    if (to == frames->len)
        return g_strdup_printf("... and %u more frame%s", to - from, plural);
    for (guint i = from; i < to; i++)
        has_mine |= frame_at(frames, i)->is_mine;
    return g_strdup_printf("... %u %s frame%s", to - from, has_mine ? "more" : "library", plural);
}

static char **lines_of(const GArray *frames, struct stack_style style, bool *has_inferred)
{
    GPtrArray *lines = g_ptr_array_new();

    for (guint at = 0, end; at < frames->len; at = end) {
        const struct text_frame *frame = frame_at(frames, at);

        end = at + 1;
        while (!frame->is_shown && end < frames->len && !frame_at(frames, end)->is_shown)
            end++;

        /* Folding one frame would save nothing. */
        bool is_shown = frame->is_shown || (style.folds && end == at + 1);

        g_ptr_array_add(lines, is_shown ? text_of_frame(frame, style.prefix)
                                        : text_of_gap(frames, at, end));
        *has_inferred |= is_shown && frame->is_inlined && frame->is_inferred;
    }
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}

struct stack_texts *stack_texts_new(const struct name_table *names, const uint32_t *stacks,
                                    size_t count, struct stack_style style)
{
    struct stack_texts texts = {g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(all, frames_of(names, stacks[i]));
        choose_frames(all->pdata[i], style);
    }
    show_differences(all);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(texts.lines, lines_of(all->pdata[i], style, &texts.has_inferred));
    return g_memdup2(&texts, sizeof(texts));
}

void stack_texts_free(struct stack_texts *texts)
{
    if (texts)
        g_ptr_array_unref(texts->lines);
    g_free(texts);
}

char **stack_text_whole(const struct name_table *names, uint32_t stack)
{
    g_autoptr(GArray) frames = frames_of(names, stack);
    char **lines = g_new0(char *, frames->len + 1);

    for (guint i = 0; i < frames->len; i++)
        lines[i] = text_of_frame(frame_at(frames, i), "");
    return lines;
}
