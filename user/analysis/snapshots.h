/* Snapshots of the heap. Each is reduced to its types as soon as it has ended, on a thread of its
 * own, so memory follows the largest one and a recording goes on meanwhile. */
#pragma once

#include "root_paths.h"
#include "sieve.h"

struct snapshots;

struct snapshot_type {
    const char *name;
    struct amount amount;
    uint64_t retained_bytes;
    uint64_t path_objects; /* those that have the commonest path */
    GPtrArray *path;       /* its root, and then types up to this one */
};

struct snapshot_row {
    uint32_t pid;
    uint64_t start_ns, wall_ns;
    bool is_partial;
    struct amount total; /* of `types` */
    uint64_t references, roots;
    GArray *types; /* struct snapshot_type, the most bytes first */
};

struct snapshot_tables {
    GArray *snapshots; /* struct snapshot_row, as they came */

    /* The types of each process's first and last whole snapshot, added up. Nothing else is set. */
    struct site_tables first, last;
    bool has_whole, has_growth; /* a process has one, and two */
};

/* `recording` must outlive the result, which the caller owns. */
struct snapshots *snapshots_new(const struct recording *recording);
void snapshots_free(struct snapshots *snapshots);

void snapshots_consume(struct snapshots *snapshots, const struct event *event);

/* A snapshot that has not ended counts as partial. The caller clears the result. */
struct snapshot_tables snapshots_tabulate(struct snapshots *snapshots,
                                          const struct name_table *names, struct sieve *sieve);
void snapshot_tables_clear(struct snapshot_tables *tables);
