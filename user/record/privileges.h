/* The capabilities that allocbpf uses, and giving up the others. */
#pragma once

#include <stdbool.h>

struct capability {
    int number;
    const char *name; /* as setcap spells it */
    const char *use;
    bool is_essential;
};

/* Those that recording uses in place of root, and then one without a name. */
extern const struct capability recording_capabilities[];

bool privileges_have(const struct capability *capability);

/* Each gives up for good what its purpose does not need. Capabilities belong to a thread, so call
 * it before there is a second one. */
void privileges_keep_for_recording(void);
void privileges_keep_for_files(void);

/* For a child between fork and exec: a command must not get what was granted to our file. */
void privileges_renounce_grants(void);

/* Root becomes nobody. Returns whether none is left. It is safe between a fork and an exec. */
bool privileges_drop_all(void);
