/* What codecs write with: a buffer for each thread, extension records, and stacks. */
#pragma once

#include "extension.h"
#include "mlpd_buffer.h"
#include "stack_tree.h"

#define CLASS_ID_STEP 4      /* mprof-report's hash table is a hundred times slower with 1 */
#define METHOD_CODE_BYTES 16 /* each method gets a made-up range of code, for CPU samples */

struct stack_marks {
    bool is_spelled : 1; /* records can refer to it */
    bool is_located : 1; /* any of its frames has a location */
};

struct log_encoder {
    void *state;      /* of the codec that is called */
    uint64_t time_ns; /* the latest so far, for events that have none */
    const struct extension *extensions[EVENT_KIND_COUNT];
    GString *text; /* for building an extension record */

    /* Names and facts about the recording. It is sealed first, so that a name precedes its use. */
    struct mlpd_buffer *common;
    GTree *threads;     /* thread -> struct mlpd_buffer */
    GByteArray *sealed; /* whole buffers that are not written yet */

    struct stack_tree *stacks;
    GArray *stack_marks; /* by id */
};

/* A codec's state, for events that are too many for a record each. */
struct batch {
    GString *bytes;
    struct event last;
};

void *batch_new(void);
void batch_free(void *batch);

void encoder_seal_all(struct log_encoder *encoder);

static inline uint64_t encoder_class(uint32_t type)
{
    return (uint64_t)type * CLASS_ID_STEP;
}

/* These give a buffer with room left in it, and may seal others: the common one, that of the
 * event's thread, and the same for a record of Mono's that will have the event's stack. They see to
 * labels and locations. */
struct mlpd_buffer *encoder_common(struct log_encoder *encoder);
struct mlpd_buffer *encoder_buffer(struct log_encoder *encoder, const struct event *event);
struct mlpd_buffer *encoder_sample_buffer(struct log_encoder *encoder, const struct event *event);

/* Writes `text` as an extension record. */
void encoder_put_text(struct log_encoder *encoder, struct mlpd_buffer *buffer, uint64_t time_ns);

/* Writes the event's extension record. A stack in it must have been spelled. */
void encoder_put_extension(struct log_encoder *encoder, struct mlpd_buffer *buffer,
                           const struct event *event);

/* Writes an event as its extension record alone: an activity under its thread, and all else in the
 * common buffer. */
void encoder_put(struct log_encoder *encoder, const struct event *event);

void encoder_add_stack(struct log_encoder *encoder, const struct event *event);
void encoder_spell_stack(struct log_encoder *encoder, uint32_t stack);

/* Spells the stack and returns it, if it has more than a backtrace holds. Otherwise returns 0. */
uint32_t encoder_located_stack(struct log_encoder *encoder, uint32_t stack);

/* As Mono's records have it, outermost frame first. */
void encoder_put_backtrace(const struct log_encoder *encoder, struct mlpd_buffer *buffer,
                           uint32_t stack);
