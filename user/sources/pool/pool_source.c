#include "source.h"

const struct source_ops pool_source = {0};
