#include "source.h"

const struct source_ops flow_source = {0};
