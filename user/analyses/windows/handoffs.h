/* To hand work to another thread, a program nearly always allocates a task, a work item, a timer or
 * a thread. Where a window does not follow that work, those show that it is not the whole story. */
#pragma once

#include "site_key.h"

bool may_hand_off(const struct recording *recording, struct site_key key, enum window_reach reach);
