/* A log's bytes on their way to a file, plain or through gzip. */
#pragma once

#include "gzip.h"
#include "write_queue.h"

struct log_output {
    struct write_queue *queue;
    struct gzip *gzip; /* or NULL */
};

static inline struct write_queue *log_output_queue(const struct log_output *output)
{
    return output->queue;
}
