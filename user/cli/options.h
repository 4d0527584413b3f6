/* What the command line asks for. */
#pragma once

#include "config.h"
#include "format.h"
#include "segment_store.h"
#include "serving.h"
#include "time_of_day.h"

enum command {
    COMMAND_RECORD,
    COMMAND_REPORT,
    COMMAND_DIFF,
    COMMAND_PS,
    COMMAND_DOCTOR,
    COMMAND_COUNT,
};

/* They end with NULL. */
extern const char *const command_names[];

/* Recording, if `word` is NULL or names no other. */
enum command command_named(const char *word);
bool command_has_format(enum command command, const struct format *format);

struct options {
    enum command command;
    bool wants_help, wants_version;

    int pid;
    GPtrArray *names;
    char **operands;      /* the command to launch, or the logs to read; NULL if there are none */
    uint64_t duration_ns; /* 0: no limit */
    uint64_t every_ns;    /* 0: one log */
    struct retention retention;
    GArray *triggers; /* struct trigger */
    struct serving serving;
    struct time_of_day from, to; /* where those bounds are not from the start */
    struct record_config config;
    struct rules rules;
    GPtrArray *symbol_paths; /* folders */
    char *sysroot;           /* or NULL */

    char *log_path;                           /* NULL: the default name */
    GPtrArray *report_paths, *report_formats; /* a struct format for each */
    uint64_t write_buffer_bytes;              /* of those files; 0 for the C library's own */
    const struct format *format;
    struct output_options output;
    const char *remark;       /* a warning about them, or NULL */
    GPtrArray *implied_words; /* long options that the one being read stands for */
};

/* The defaults. The caller owns the result. */
struct options *options_new(enum command command);
void options_free(struct options *options);
DEFINE_AUTOPTR(Options, options)

/* Whether standard output or any file gets that format. */
bool options_ask_for(const struct options *options, const struct format *format);
