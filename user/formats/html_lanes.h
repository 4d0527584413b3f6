/* The page's data for its lanes of threads and cores: LanesData in page/data.d.ts. */
#pragma once

#include "report.h"

#include <stdio.h>

void html_write_lanes(FILE *file, const struct report *report);
