/* An activity is a number that goes with a piece of work, from thread to thread. 0 is none. */
#pragma once

#include <linux/types.h>

/* From the halves of an EventSource activity's GUID. Those of one process differ in few bits. */
static inline __u64 activity_of_guid(__u64 first, __u64 second)
{
    for (int round = 0; round < 2; round++)
        first = (first ^ first >> 31) * 0x9e3779b97f4a7c15ULL;
    return first ^ second;
}
