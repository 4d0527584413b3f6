/* One MLPD buffer while it is being filled: the records of one thread. All its bases are 0. */
#pragma once

#include "mlpd.h"

#include <allocbpf/event.h>
#include <glib.h>

struct mlpd_buffer {
    uint64_t thread;
    uint64_t first_time_ns, last_time_ns;
    uint64_t last_method;
    /* What extension records have said, which holds until the buffer's end. */
    uint64_t call_cost_ns;
    uint32_t labels;
    GString *records; /* bytes; only a GString appends one without a call */
};

/* The caller owns the result. */
struct mlpd_buffer *mlpd_buffer_new(uint64_t thread);
void mlpd_buffer_free(struct mlpd_buffer *buffer);

/* As unsigned LEB128. */
void mlpd_append_unsigned(GString *bytes, uint64_t number);

/* Starts a record; its fields follow. */
void mlpd_begin(struct mlpd_buffer *buffer, uint8_t record, uint64_t time_ns);
void mlpd_put_byte(struct mlpd_buffer *buffer, uint8_t byte);
void mlpd_put_unsigned(struct mlpd_buffer *buffer, uint64_t number);
void mlpd_put_pointer(struct mlpd_buffer *buffer, uint64_t pointer);
void mlpd_put_method(struct mlpd_buffer *buffer, uint64_t method);
void mlpd_put_string(struct mlpd_buffer *buffer, const char *text);

/* Appends the buffer, with its header, to `file`, and empties it. Does nothing if it is empty. */
void mlpd_buffer_seal(struct mlpd_buffer *buffer, GByteArray *file);

void mlpd_append_header(GByteArray *file, const struct event *settings);
