/* Hands each record of a buffer to its codec. */
#pragma once

#include "log_decoder.h"

typedef struct log_records LogRecords;

/* For one log. The caller owns the result. */
struct log_records *log_records_new(void);
void log_records_free(struct log_records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogRecords, log_records_free)

/* Reads the decoder's buffer. Returns false at a record that makes no sense. Records carry no
 * length, so the rest of the buffer is then lost. */
bool log_records_read(struct log_records *records, struct log_decoder *decoder);
