/* What a recording in segments does beside writing them: when to cut, triggers, and the helper. */
#pragma once

#include "feed.h"
#include "log_rotator.h"
#include "recorder.h"

struct segmenter_options {
    uint64_t every_ns, duration_ns;
    const GArray *triggers; /* struct trigger */
    struct event_sink sink; /* the whole recording's, for what this has to say */
    /* A segment has ended. */
    void (*on_cut)(void *context);
    void *context;
};

/* Takes over `helper`, which may be NULL. The caller owns the result. */
struct segmenter *segmenter_new(const struct segmenter_options *options, struct helper *helper);
void segmenter_free(struct segmenter *segmenter);

/* After the log has had the event. */
void segmenter_consume(struct segmenter *segmenter, const struct event *event);

/* Both must last until the recorder has stopped, and segmenter_stop comes just before that. */
void segmenter_start(struct segmenter *segmenter, struct recorder *recorder,
                     struct log_rotator *logs);
void segmenter_stop(struct segmenter *segmenter);

/* The recorder has flushed. */
void segmenter_end_round(struct segmenter *segmenter);
