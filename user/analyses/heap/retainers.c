#include "retainers.h"

#define NOTABLE_PARTS 100 /* of the heap */
#define PASSAGE_PARTS 10  /* of its holder */
#define NAME_SHARED "[shared]"
#define NAME_SMALLER "[smaller]"

/* The holdings as people see them: a collection's insides are a part of it. */
struct outline {
    struct report *report;
    const struct heap_summary *summary;
    uint32_t *owners;              /* itself, or the holding that it is inside of */
    uint32_t *children, *siblings; /* among those that are their own; 0 for none */
};

static struct outline outline_of(struct report *report, const struct heap_summary *summary)
{
    size_t count = summary->holdings->len;
    uint32_t *numbers = g_new0(uint32_t, 3 * count);
    struct outline outline = {report, summary, numbers, numbers + count, numbers + 2 * count};

    for (uint32_t i = 1; i < count; i++) {
        const struct holding *holding = summary_holding(summary, i);
        uint32_t owner = outline.owners[holding->parent];

        outline.owners[i] = owner && path_is_inside(report, summary, holding->step) ? owner : i;
        if (outline.owners[i] == i) {
            outline.siblings[i] = outline.children[owner];
            outline.children[owner] = i;
        }
    }
    return outline;
}

/* Its largest child if that has more objects and a fair part of its bytes, or else 0. */
static uint32_t mostly_held_by(const struct outline *outline, uint32_t place)
{
    const struct holding *own = summary_holding(outline->summary, place), *most = NULL;
    uint32_t best = 0;

    for (uint32_t at = outline->children[place]; at; at = outline->siblings[at]) {
        const struct holding *child = summary_holding(outline->summary, at);

        if (child->objects > own->objects && (!most || child->bytes > most->bytes)) {
            most = child;
            best = at;
        }
    }
    return most && most->bytes >= own->bytes / PASSAGE_PARTS ? best : 0;
}

static const char *text_of(const struct outline *outline, uint32_t place)
{
    uint32_t held = mostly_held_by(outline, place);
    const struct holding *last = summary_holding(outline->summary, held ? held : place);
    const char *text = path_text(outline->report, outline->summary, last->step);

    return last->objects > 1
               ? report_text(outline->report, "%s ×%s", text, human_count(last->objects).text)
               : text;
}

static void add_row(const struct outline *outline, GArray *rows, uint32_t place, uint64_t bytes,
                    const GArray *parts)
{
    struct report *report = outline->report;
    const struct holding *own = summary_holding(outline->summary, place);
    uint32_t held = mostly_held_by(outline, place), top = place;
    struct retainer_row row = {.count = own->objects,
                               .retained_bytes = bytes,
                               .path = path_spell(report, outline->summary, own->step),
                               .held_type = "",
                               .parts = parts};

    while (summary_holding(outline->summary, top)->parent)
        top = summary_holding(outline->summary, top)->parent;
    row.is_shared = summary_holding(outline->summary, top)->is_shared;
    row.type = row.path.steps[summary_step(outline->summary, own->step)->length];
    row.text = report_text(report, "%s%s%s", text_of(outline, place),
                           row.is_shared ? " (other roots hold it too)" : "",
                           bytes < own->bytes ? " (less what has a row of its own)" : "");
    if (held) {
        const struct holding *child = summary_holding(outline->summary, held);

        row.held_type =
            name_table_type(report->names, summary_step(outline->summary, child->step)->type);
        row.held_count = child->objects;
    }
    g_array_append_val(rows, row);
}

static bool is_notable(const struct outline *outline, uint64_t bytes)
{
    return bytes && bytes >= summary_holding(outline->summary, 0)->bytes / NOTABLE_PARTS;
}

/* A child that says more exactly where its holder's bytes are. */
static bool is_passage(const struct outline *outline, const struct holding *own, uint32_t place)
{
    const struct holding *child = summary_holding(outline->summary, place);

    return child->objects <= own->objects && child->bytes >= own->bytes / PASSAGE_PARTS &&
           is_notable(outline, child->bytes);
}

/* Goes down to where the bytes spread out among many objects. */
static void pick(const struct outline *outline, GArray *rows, uint32_t place)
{
    const struct holding *own = summary_holding(outline->summary, place);
    GArray *parts = ARENA_ROWS(outline->report->arena, spelled_path);
    uint64_t rest = own->bytes;

    for (uint32_t at = outline->children[place]; own->objects == 1 && at;
         at = outline->siblings[at]) {
        if (!is_passage(outline, own, at))
            continue;

        const struct holding *child = summary_holding(outline->summary, at);
        struct spelled_path path = path_spell(outline->report, outline->summary, child->step);

        g_array_append_val(parts, path);
        rest = saturating_span(child->bytes, rest);
        pick(outline, rows, at);
    }
    if (is_notable(outline, rest))
        add_row(outline, rows, place, rest, parts);
}

GArray *retainers_of(struct report *report, const struct heap_summary *summary, uint32_t pid)
{
    struct outline outline = outline_of(report, summary);
    GArray *rows = ARENA_ROWS(report->arena, retainer_row);

    for (uint32_t at = outline.children[0]; at; at = outline.siblings[at]) {
        if (is_notable(&outline, summary_holding(summary, at)->bytes))
            pick(&outline, rows, at);
    }
    g_free(outline.owners);
    FOR_EACH_ROW (struct retainer_row, row, rows)
        row->pid = pid;
    rows_sort(rows, KEY(retainer_row, retained_bytes, LARGEST_FIRST),
              KEY(retainer_row, text, ALPHABETICAL));
    return rows;
}

const char *retainer_text(struct report *report, const struct heap_summary *summary, uint32_t step)
{
    struct outline outline = outline_of(report, summary);
    uint32_t best = 0;

    for (uint32_t i = 1; i < summary->holdings->len; i++) {
        if (summary_holding(summary, i)->step == step &&
            (!best || summary_holding(summary, i)->bytes > summary_holding(summary, best)->bytes))
            best = i;
    }

    const char *text = best && mostly_held_by(&outline, best) ? text_of(&outline, best)
                                                              : path_text(report, summary, step);

    g_free(outline.owners);
    return text;
}

static bool has_path(const struct report *report, const struct heap_summary *summary, uint32_t step,
                     struct spelled_path path)
{
    if (summary_step(summary, step)->length + 1 != g_strv_length((char **)path.steps))
        return false;
    for (const struct path_step *own = summary_step(summary, step);;
         own = summary_step(summary, own->before)) {
        if (!own->length)
            return !strcmp(name_table_intern(report->recording->names, own->name), path.steps[0]);
        /* An older log has no fields. */
        if ((own->type != PATH_GAP &&
             strcmp(name_table_type(report->names, own->type), path.steps[own->length]) != 0) ||
            (*own->name && *path.fields[own->length] &&
             strcmp(own->name, path.fields[own->length]) != 0))
            return false;
    }
}

static uint64_t bytes_on_path(const struct report *report, const struct heap_summary *summary,
                              struct spelled_path path)
{
    uint64_t bytes = 0;

    FOR_EACH_ROW (const struct holding, holding, summary->holdings)
        if (holding->step != NO_STEP && has_path(report, summary, holding->step, path))
            saturating_add(&bytes, holding->bytes);
    return bytes;
}

void retainers_add_growth(GArray *changes, const GArray *retainers, const struct report *old_report,
                          const struct heap_summary *old)
{
    FOR_EACH_ROW (const struct retainer_row, row, retainers) {
        struct retainer_change change = {*row, bytes_on_path(old_report, old, row->path)};

        FOR_EACH_ROW (const struct spelled_path, part, row->parts)
            change.old_bytes =
                saturating_span(bytes_on_path(old_report, old, *part), change.old_bytes);
        change.delta_bytes = row->retained_bytes - change.old_bytes;
        if (row->retained_bytes > change.old_bytes)
            g_array_append_val(changes, change);
    }
}

static uint32_t make_stack(const struct report *report, uint32_t caller, const char *name)
{
    return name_table_make_stack(report->names, caller,
                                 name_table_intern(report->recording->names, name));
}

/* A frame is "field: Type". */
static uint32_t stack_of(const struct outline *outline, uint32_t place, uint32_t caller)
{
    const struct report *report = outline->report;
    const struct holding *holding = summary_holding(outline->summary, place);
    const struct path_step *step = summary_step(outline->summary, holding->step);
    bool has_field =
        *step->name && !holding->is_shared && outline->owners[holding->parent] == holding->parent;
    g_autofree char *name = g_strconcat(has_field ? step->name : "", has_field ? ": " : "",
                                        name_table_type(report->names, step->type), NULL);

    if (!holding->parent)
        caller = make_stack(
            report, STACK_EMPTY,
            holding->is_shared ? NAME_SHARED : summary_step(outline->summary, step->before)->name);
    return make_stack(report, caller, name);
}

void retainers_add_stacks(GArray *sites, struct report *report, const struct heap_summary *summary,
                          uint32_t pid)
{
    struct outline outline = outline_of(report, summary);
    guint count = summary->holdings->len;
    g_autofree uint32_t *stacks = g_new0(uint32_t, count);
    g_autofree uint64_t *kept = g_new0(uint64_t, count); /* of each one's children */

    for (uint32_t i = 1; i < count; i++) {
        const struct holding *holding = summary_holding(summary, i);

        stacks[i] = outline.owners[i] == i ? stack_of(&outline, i, stacks[holding->parent])
                                           : stacks[holding->parent];
        saturating_add(&kept[holding->parent], holding->bytes);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct holding *holding = summary_holding(summary, i);
        struct site_row site = {
            pid, stacks[i], NAME_UNKNOWN, {.bytes = holding->own_bytes, .count = holding->objects}};

        if (site.amount.bytes)
            g_array_append_val(sites, site);
        site.amount =
            (struct amount){.bytes = saturating_span(kept[i], holding->bytes - holding->own_bytes)};
        site.stack = site.amount.bytes ? make_stack(report, stacks[i], NAME_SMALLER) : 0;
        if (site.amount.bytes)
            g_array_append_val(sites, site);
    }
    g_free(outline.owners);
}
