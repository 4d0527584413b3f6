/* What the rows of the table of options do with their values. */
#pragma once

#include "option_row.h"

typedef bool option_setter(const struct setting *setting, GError **error);
typedef void choice_lister(enum command command, GStrvBuilder *choices);

/* For any row whose place has the right type. A choice is stored as its index. */
option_setter set_flag, set_text, set_positive, set_duration, set_from, set_to, add_text,
    set_percent, set_size, set_choice, add_pattern, add_folder, limit_count, limit_size,
    set_allowance;

/* For one row each. */
option_setter set_snapshot_counter, set_snapshot_control, add_call_patterns, set_usdt, set_window,
    set_frequency, set_ring_size, add_logging_options, set_warmup, set_format, add_output,
    set_metric, set_table, set_top, set_frames;

choice_lister list_symbol_sources, list_window_scopes, list_formats, list_metrics, list_tables;
