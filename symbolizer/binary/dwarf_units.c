#include "dwarf_units.h"

#include <allocbpf/units.h>
#include <dwarf.h>

#define MAX_UNITS 20000
#define MAX_RANGES 200000 /* of all units, and of one unit's calls */
#define MAX_DEPTH 128
#define STEPS_PER_CLOCK 64

struct call_range {
    struct code_range range;
    uint32_t call;
};

struct range_walk {
    Dwarf_Die *entry;
    ptrdiff_t next;
    Dwarf_Addr base;
    struct code_range range;
};

static bool has_time(struct dwarf_reading *reading)
{
    if (++reading->steps % STEPS_PER_CLOCK == 0)
        reading->is_late = clock_ns(CLOCK_THREAD_CPUTIME_ID) > reading->deadline_ns;
    return !reading->is_late;
}

/* Leaves out what a linker has dropped, which starts at 0, or at 1 in .debug_ranges. */
static bool next_range(struct dwarf_reading *reading, struct range_walk *walk)
{
    Dwarf_Addr start = 0, end = 0;

    while (has_time(reading) &&
           (walk->next = dwarf_ranges(walk->entry, walk->next, &walk->base, &start, &end)) > 0) {
        walk->range = (struct code_range){start, end - start};
        if (start > 1 && end > start)
            return true;
    }
    return false;
}

GArray *dwarf_units_index(struct dwarf_reading *reading)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct unit_range));
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;

    /* Asked for the last result, libdw would open the .dwo file that a unit names. */
    for (unsigned n = 0;
         n < MAX_UNITS && has_time(reading) &&
         !dwarf_get_units(reading->file->dwarf, unit, &unit, NULL, NULL, &root, NULL);
         n++) {
        for (struct range_walk walk = {&root};
             root.addr && ranges->len < MAX_RANGES && next_range(reading, &walk);)
            g_array_append_vals(ranges, &(struct unit_range){walk.range, dwarf_dieoffset(&root)},
                                1);
    }
    code_ranges_sort(ranges);
    return ranges;
}

static struct cursor text_of(const struct dwarf_reading *reading, Dwarf_Die *entry, unsigned name)
{
    const char *text = dwarf_formstring(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
    struct cursor own = dwarf_file_text(reading->file, text);

    return own.size ? own : dwarf_file_text(reading->shared, text);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Word number = 0;

    return dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &number) ? otherwise
                                                                                    : number;
}

static uint32_t add_call(struct dwarf_unit *unit, struct dwarf_reading *reading, Dwarf_Die *entry,
                         uint32_t outer)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    struct inlined_call call = {.file = (uint32_t)number_of(entry, DW_AT_call_file, UINT32_MAX),
                                .line = (uint32_t)number_of(entry, DW_AT_call_line, 0),
                                .outer = outer};
    uint32_t index = unit->calls->len;

    for (size_t i = 0; i < G_N_ELEMENTS(names) && !call.name.size; i++)
        call.name = text_of(reading, entry, names[i]);
    g_array_append_val(unit->calls, call);
    for (struct range_walk walk = {entry};
         unit->call_ranges->len < MAX_RANGES && next_range(reading, &walk);)
        g_array_append_vals(unit->call_ranges, &(struct call_range){walk.range, index}, 1);
    return index;
}

static bool was_dropped(struct dwarf_reading *reading, Dwarf_Die *function)
{
    return (dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges)) &&
           !next_range(reading, &(struct range_walk){function});
}

/* Functions may be inside namespaces, types and other functions, so every entry is visited. */
static void add_calls(struct dwarf_unit *unit, struct dwarf_reading *reading, Dwarf_Die *root)
{
    struct {
        Dwarf_Die entry;
        uint32_t outer;
    } path[MAX_DEPTH] = {0};
    size_t depth = !dwarf_child(root, &path[0].entry);

    while (depth && unit->calls->len < MAX_RANGES && has_time(reading)) {
        Dwarf_Die *entry = &path[depth - 1].entry;
        int tag = dwarf_tag(entry);
        uint32_t outer = tag == DW_TAG_subprogram ? 0 : path[depth - 1].outer;

        if (tag == DW_TAG_inlined_subroutine)
            outer = add_call(unit, reading, entry, outer);
        if (depth < MAX_DEPTH && !(tag == DW_TAG_subprogram && was_dropped(reading, entry)) &&
            !dwarf_child(entry, &path[depth].entry)) {
            path[depth++].outer = outer;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1].entry, &path[depth - 1].entry))
            depth--;
    }
}

void dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_reading *reading, uint64_t offset)
{
    Dwarf_Die entry;
    Dwarf_Die *root = dwarf_offdie(reading->file->dwarf, offset, &entry);

    unit->calls = g_array_set_size(g_array_new(false, true, sizeof(struct inlined_call)), 1);
    unit->call_ranges = g_array_new(false, false, sizeof(struct call_range));
    line_program_init(&unit->lines, &reading->file->sections,
                      number_of(root, DW_AT_stmt_list, UINT64_MAX),
                      text_of(reading, root, DW_AT_comp_dir));
    add_calls(unit, reading, root);
}

void dwarf_unit_clear(struct dwarf_unit *unit)
{
    line_program_clear(&unit->lines);
    g_array_unref(unit->calls);
    g_array_unref(unit->call_ranges);
}

size_t dwarf_unit_bytes(const struct dwarf_unit *unit)
{
    return line_program_bytes(&unit->lines) + unit->calls->len * sizeof(struct inlined_call) +
           unit->call_ranges->len * sizeof(struct call_range);
}

uint32_t dwarf_unit_call_at(const struct dwarf_unit *unit, uint64_t address)
{
    /* A call comes after those that it is inside. */
    for (guint i = unit->call_ranges->len; i--;) {
        const struct call_range *part = &g_array_index(unit->call_ranges, struct call_range, i);

        if (address - part->range.start < part->range.size)
            return part->call;
    }
    return 0;
}
