/* The decoder takes what is live at a dump for what was allocated before it, less what was freed.
 * So each type's objects are given out dump by dump. */
#include "mprof_objects.h"

#include "heap/heap.h"
#include "lifetime/lifetimes.h"

#define MAX_RECORDS 100000000
#define UNREACHABLE 2
#define OTHER_STACK 9

struct supply {
    GArray *sites; /* struct site_row, divided */
    guint next_site;
    uint64_t next_object, given_bytes, freed_bytes;
    struct amount live, freed; /* at the dump that is being written */
};

struct objects {
    struct mprof_file *file;
    const struct report *report;
    uint64_t divisor;
    GTree *supplies; /* by the type's name */
    guint next_freed;
};

uint32_t mprof_put_stack(struct mprof_file *file, const struct report *report, uint32_t stack)
{
    const char *frames[MAX_STACK_DEPTH];
    size_t depth = name_table_frames(report->names, stack, frames);

    if (!depth)
        frames[depth++] = NAME_UNKNOWN;
    mprof_put_event(file, MPROF_OTHER, OTHER_STACK);
    mprof_put(file, 0); /* frames to keep */
    mprof_put(file, depth);
    for (size_t i = 0; i < depth; i++)
        mprof_put(file, (uint64_t)mprof_method(file, frames[i]) << 1);
    return mprof_method(file, frames[0]);
}

uint64_t mprof_divisor(const struct report *report)
{
    const struct site_tables *alloc = report_sites(report, "bytes");
    const GArray *types = alloc->types, *lives = report_rows(report, &lifetime_table);
    uint64_t most_bytes = types->len ? g_array_index(types, struct type_row, 0).amount.bytes : 0;
    uint64_t freed = 0, divisor = 1;

    for (guint i = 0; i < lives->len; i++)
        saturating_add(&freed, g_array_index(lives, struct lifetime_row, i).freed.count);
    while (most_bytes / divisor > UINT32_MAX ||
           MAX(alloc->total.count, freed) / divisor > MAX_RECORDS)
        divisor *= 10;
    return divisor;
}

static struct amount divided(const struct objects *objects, struct amount amount)
{
    uint64_t bytes = amount.bytes / objects->divisor;

    return (struct amount){.bytes = bytes,
                           .count = MAX(amount.count / objects->divisor, bytes > 0)};
}

static void free_supply(void *supply)
{
    g_array_unref(((struct supply *)supply)->sites);
    g_free(supply);
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return strcmp(left, right);
}

static struct supply *supply_of(const struct objects *objects, const char *type)
{
    struct supply *supply = g_tree_lookup(objects->supplies, type);

    if (!supply) {
        supply = g_new0(struct supply, 1);
        supply->sites = g_array_new(false, false, sizeof(struct site_row));
        g_tree_insert(objects->supplies, (char *)type, supply);
    }
    return supply;
}

static void give_out(const struct objects *objects, const char *type, struct supply *supply,
                     uint64_t up_to_bytes)
{
    for (; supply->next_site < supply->sites->len && supply->given_bytes < up_to_bytes;
         supply->next_site++, supply->next_object = 0) {
        const struct site_row *site =
            &g_array_index(supply->sites, struct site_row, supply->next_site);
        uint32_t class = mprof_class(objects->file, type);
        uint32_t caller = mprof_put_stack(objects->file, objects->report, site->stack);

        for (; supply->next_object < site->amount.count; supply->next_object++) {
            uint64_t bytes =
                mprof_share(site->amount.bytes, site->amount.count, supply->next_object);

            if (supply->given_bytes >= up_to_bytes)
                return;
            mprof_put_event(objects->file, MPROF_ALLOCATION, class & MPROF_DATA_MASK);
            mprof_put(objects->file, class >> MPROF_DATA_BITS);
            mprof_put(objects->file, bytes);
            mprof_put(objects->file, caller);
            supply->given_bytes += bytes;
        }
    }
}

static gboolean give_for_dump(void *type, void *pointer, void *objects)
{
    struct supply *supply = pointer;
    uint64_t bytes = supply->freed_bytes;

    saturating_add(&bytes, supply->freed.bytes);
    saturating_add(&bytes, supply->live.bytes);
    give_out(objects, type, supply, bytes);
    return false;
}

static gboolean give_the_rest(void *type, void *supply, void *objects)
{
    give_out(objects, type, supply, UINT64_MAX);
    return false;
}

/* To free more than was allocated would wrap the decoder's sums. */
static gboolean put_unreachable(void *type, void *pointer, void *objects)
{
    struct mprof_file *file = ((struct objects *)objects)->file;
    struct supply *supply = pointer;
    uint64_t bytes = MIN(supply->freed.bytes, supply->given_bytes - supply->freed_bytes);

    for (uint64_t i = 0; bytes && i < supply->freed.count; i++) {
        mprof_put(file, (uint64_t)mprof_class(file, type) << 2 | UNREACHABLE);
        mprof_put(file, mprof_share(bytes, supply->freed.count, i));
    }
    supply->freed_bytes += bytes;
    return false;
}

static gboolean put_summary(void *type, void *pointer, void *objects)
{
    struct mprof_file *file = ((struct objects *)objects)->file;
    struct supply *supply = pointer;
    const uint64_t figures[] = {supply->live.count, supply->live.bytes, supply->freed.count,
                                supply->freed.bytes};

    if (!supply->live.count && !supply->freed.count)
        return false;
    mprof_put(file, mprof_class(file, type));
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        mprof_put(file, MIN(figures[i], UINT32_MAX));
    supply->live = supply->freed = (struct amount){0};
    return false;
}

/* With what was freed since the last, and what the caller has marked as live. */
static void put_dump(struct objects *objects, uint64_t number, uint64_t time_ns)
{
    const struct report *report = objects->report;
    const GArray *freed = report_rows(report, &freed_table);
    uint64_t elapsed_ns = saturating_span(report->start_ns, time_ns);

    for (; objects->next_freed < freed->len; objects->next_freed++) {
        const struct freed_row *row = &g_array_index(freed, struct freed_row, objects->next_freed);

        if (row->start_ns > time_ns)
            break;
        amount_add(&supply_of(objects, row->name)->freed, divided(objects, row->amount));
    }
    mprof_begin(objects->file, MPROF_EVENTS, MPROF_STACK_THREAD, 0);
    g_tree_foreach(objects->supplies, give_for_dump, objects);
    if (report->modes & MODE_LIFETIME) {
        mprof_begin(objects->file, MPROF_HEAP, number, elapsed_ns);
        g_tree_foreach(objects->supplies, put_unreachable, objects);
    }
    mprof_begin(objects->file, MPROF_HEAP_SUMMARY, number, elapsed_ns);
    g_tree_foreach(objects->supplies, put_summary, objects);
}

/* Each snapshot is a dump. Without them, lifetimes make one at the end. */
static void put_dumps(struct objects *objects)
{
    const struct report *report = objects->report;
    const GArray *snapshots = report_rows(report, &snapshots_table),
                 *lives = report_rows(report, &lifetime_table);

    for (guint number = 0; number < snapshots->len; number++) {
        const struct snapshot_row *snapshot =
            &g_array_index(snapshots, struct snapshot_row, number);

        FOR_EACH_ROW (const struct snapshot_type, type, snapshot->types)
            supply_of(objects, type->name)->live = divided(objects, type->amount);
        put_dump(objects, number + 1, snapshot->start_ns);
    }
    if (report->modes & MODE_SNAPSHOT || !(report->modes & MODE_LIFETIME))
        return;
    FOR_EACH_ROW (const struct lifetime_row, row, lives)
        supply_of(objects, row->name)->live = divided(objects, row->live);
    put_dump(objects, 1, report->start_ns + report->duration_ns);
}

void mprof_put_objects(struct mprof_file *file, const struct report *report)
{
    g_autoptr(GTree) supplies = g_tree_new_full(compare_names, NULL, NULL, free_supply);
    struct objects objects = {file, report, mprof_divisor(report), supplies};
    const GArray *sites = report_sites(report, "bytes")->sites;

    for (guint i = 0; i < sites->len; i++) {
        struct site_row site = g_array_index(sites, struct site_row, i);

        site.amount = divided(&objects, site.amount);
        g_array_append_val(supply_of(&objects, site.type)->sites, site);
    }
    put_dumps(&objects);
    mprof_begin(file, MPROF_EVENTS, MPROF_STACK_THREAD, 0);
    g_tree_foreach(supplies, give_the_rest, &objects);
}
