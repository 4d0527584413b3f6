#include "source.h"

const struct source_ops requests_source = {0};
