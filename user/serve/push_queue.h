/* Profiles on their way to a server. A thread of its own sends them, the oldest first, and backs
 * off while that fails. When too many wait, the oldest are given up. */
#pragma once

#include "settings.h"

/* It lasts as long as the process. */
struct push_queue *push_queue_new(const struct settings *settings);

/* Takes over both. `query` follows the ? of the URL. */
void push_queue_add(struct push_queue *queue, char *query, GBytes *profile);

/* Waits a few seconds at most, and says what is left. */
void push_queue_drain(struct push_queue *queue);

/* Adds its figures to a JSON object. */
void push_queue_tell(struct push_queue *queue, json_t *figures);
