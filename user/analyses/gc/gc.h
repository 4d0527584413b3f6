/* GCs and their pauses, which most modes record; and with --gc, their causes and the LOH. */
#pragma once

#include "collections.h"

extern const struct table_type gc_table, pauses_table; /* as in struct collection_tables */
