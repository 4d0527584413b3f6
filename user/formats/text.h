/* Parts of the text report, for a format that quotes them. */
#pragma once

#include "format.h"

void text_write_summary(FILE *file, const struct report *report, unsigned top, bool with_warnings);

/* The report must have one. */
void text_write_verdict(FILE *file, const struct report *report);

/* The few sites that explain a broken limit, unless its listings do. Each follows an empty line. */
void text_write_violations(FILE *file, const struct report *report,
                           const struct output_options *options);
