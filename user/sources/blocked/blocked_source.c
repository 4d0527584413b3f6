#include "source.h"

const struct source_ops blocked_source = {0};
