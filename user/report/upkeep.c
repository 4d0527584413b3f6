#include "upkeep.h"

bool is_runtime_upkeep(const struct recording *recording, struct site_key key)
{
    return !recording && key.pid;
}
