/* Bytes on their way to a descriptor. A thread of its own writes them, so that a slow disk or
 * reader does not hold up a recording until the queue is full. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct write_queue;

/* A reader that takes nothing for this long while we wait for it is given up, with ETIMEDOUT. */
#define WRITE_PATIENCE_S 10
#define STOPPING_WRITE_PATIENCE_S 1

/* `fd` stays the caller's, and must not block if it is a pipe. The caller owns the result, and
 * freeing it drains it. */
struct write_queue *write_queue_new(int fd);
void write_queue_free(struct write_queue *queue);

/* Until this is called, write_queue_add drains the queue each time. Once `is_stopping`, it never
 * waits, so the caller must soon have added all. */
void write_queue_go_ahead(struct write_queue *queue, const atomic_bool *is_stopping);

void write_queue_add(struct write_queue *queue, const void *bytes, size_t size);
void write_queue_drain(struct write_queue *queue);

/* The errno of the first write that failed, or 0. Nothing is written after that. */
int write_queue_errno(const struct write_queue *queue);
