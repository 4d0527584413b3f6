/* MLPD has no checksums, so a changed byte would be a wrong figure. In our logs the header and each
 * buffer hold their own CRC-32, as text. It is taken with zeros in its own place. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SUM_DIGITS 8
#define SUM_BYTES (SUM_DIGITS + 1) /* it ends a string */
#define SUM_PLACE "00000000"

#define HEADER_SUM_LABEL " crc="
/* An extension record, up to its sum. */
#define BUFFER_SUM_LABEL "\x46\0\0\0\0\0ab:sum crc="
#define BUFFER_SUM_RECORD_BYTES (sizeof(BUFFER_SUM_LABEL) - 1 + SUM_BYTES)

/* Writes the sum of `size` bytes into the SUM_BYTES at `place`, which is among them. */
void sum_put(uint8_t *bytes, size_t size, size_t place);

/* Whether they still have that sum. If not, `damage` is the place of the one byte that would
 * explain it, or else SIZE_MAX. It may be NULL. */
bool sum_holds(const uint8_t *bytes, size_t size, size_t place, size_t *damage);
