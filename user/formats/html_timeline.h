/* The page's data for its charts and lanes: TimelineData and LanesData in page/data.d.ts. */
#pragma once

#include "report.h"

#include <stdio.h>

void html_write_timeline(FILE *file, const struct report *report);
void html_write_lanes(FILE *file, const struct report *report);
