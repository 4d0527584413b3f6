/* Where CoreCLR's GC is about to move a small object. It is in steps, so that BPF can ask too.
 * A plug is a run of live objects that move as one. Those that begin in a brick form a tree. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* A region's byte. */
#define REGION_GENERATION 3
#define REGION_IS_SWEPT 4 /* it stays where it is, whatever the others do */

#define BRICK_BYTES 4096
#define MAX_PLUG_STEPS 8192
#define PLUG_GAP (-32)
#define PLUG_DISTANCE (-24)
#define PLUG_LEFT (-16)
#define PLUG_RIGHT (-14)
#define DISTANCE_FLAGS 3ULL
#define JOINS_THE_PLUG_BEFORE 2

/* Addresses in the process. */
struct heap_tables {
    __u64 lowest, highest;
    __u64 shift;
    __u64 generations; /* a byte for each `address >> shift` */
    __u64 bricks;
};

struct plug_search {
    __u64 address, brick;
    __u64 plug;   /* 0 between two trees */
    __u64 before; /* the last plug so far that begins before the address */
    __u64 distance;
};

/* Gives a signed number of 2 or 8 bytes. */
typedef __s64 plug_reader(void *context, __u64 address, __u32 size);

static inline struct plug_search plug_search_of(const struct heap_tables *tables, __u64 address)
{
    return (struct plug_search){address, (address - tables->lowest) / BRICK_BYTES};
}

/* Above 0, one more than where its tree's root is. Below, how far back to look instead. */
static inline __u64 brick_entry_address(const struct heap_tables *tables, __u64 brick)
{
    return tables->bricks + 2 * brick;
}

/* Returns true when it has set the distance. */
static inline __attribute__((always_inline)) bool plug_search_step(struct plug_search *search,
                                                                   const struct heap_tables *tables,
                                                                   plug_reader *read, void *context)
{
    __u64 plug = search->plug, address = search->address;

    if (!plug) {
        __s64 entry = read(context, brick_entry_address(tables, search->brick), 2);

        search->before = 0;
        if (entry > 0)
            search->plug = tables->lowest + search->brick * BRICK_BYTES + entry - 1;
        else
            search->brick += entry;
        return !entry;
    }
    if (plug != address) {
        __s64 step = read(context, plug + (plug < address ? PLUG_RIGHT : PLUG_LEFT), 2);

        search->before = plug < address ? plug : search->before;
        search->plug += step;
        if (step)
            return false;
        plug = search->before ? search->before : plug;
    }

    __u64 distance = read(context, plug + PLUG_DISTANCE, sizeof(distance));

    if (plug > address && !(distance & JOINS_THE_PLUG_BEFORE)) {
        search->brick--;
        search->plug = 0;
        return false;
    }
    search->distance = distance & ~DISTANCE_FLAGS;
    if (plug > address)
        search->distance += read(context, plug + PLUG_GAP, sizeof(distance));
    return true;
}
