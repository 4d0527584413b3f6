/* The places where threads block, and what their frames say of the reason. */
#pragma once

#include "stacks.h"

#include <allocbpf/lessons.h>

struct block_sites;

struct block_site {
    uint32_t stack;
    uint32_t lock_type;    /* if a wait here is contention; else 0 */
    enum span_state state; /* SPAN_RUNNING if the frames do not tell */
};

/* Teaches `lessons`, with the seeds of the moment. The caller owns the result. */
struct block_sites *block_sites_new(struct symbolizer *symbolizer, struct catalog *catalog,
                                    struct lesson_table *lessons, const struct lesson_seeds *seeds);
void block_sites_free(struct block_sites *sites);

struct block_site block_sites_of_sample(struct block_sites *sites,
                                        const struct stack_sample *sample);
struct block_site block_sites_of_record(struct block_sites *sites,
                                        const struct sched_record *record);

void block_sites_flush(struct block_sites *sites, bool is_last);

/* Why a thread is blocked, from its site and from the record of SCHED_BLOCK. */
enum span_state block_reason(struct block_site site, const struct sched_record *record);

/* Whether a thread in that system call wakes others. In any other, an interrupt has done so. */
bool syscall_wakes(unsigned number);
