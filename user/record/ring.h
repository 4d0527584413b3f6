/* The ring buffer's reader. A thread of its own moves records to a bounded queue, so that the ring
 * does not fill while names are looked up or the log is written. */
#pragma once

#include <allocbpf/records.h>
#include <glib.h>
#include <stdbool.h>

/* A batch is closed by the record that passes this size. */
#define FULL_BATCH_BYTES (2U << 20)

struct ring;

/* How soon records are taken. Each waking costs as much as several samples. */
enum ring_pace {
    RING_PROMPT, /* at once, and those that wake no one within 15 ms */
    RING_BURSTS, /* soon after one wakes us, and else when the caller asks */
    RING_POLLED, /* only when a program or the caller asks */
};

/* The record is followed by its copy, and is valid during the call. */
typedef void record_handler(void *context, const struct record_header *record);

/* The caller owns the result. Returns NULL and sets `error` on failure. */
struct ring *ring_open(int map_fd, enum ring_pace pace, GError **error);
void ring_free(struct ring *ring);

/* Readable when there are records to take. */
int ring_ready_fd(const struct ring *ring);

/* Passes a batch of records to `handle`, in order. Returns true if that was all there is. */
bool ring_take(struct ring *ring, record_handler *handle, void *context);
