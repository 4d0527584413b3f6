/* How much work a recording did, and how that compares with another's. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum basis_kind {
    BASIS_TOTAL,
    BASIS_SECOND,
    BASIS_WINDOW,
    BASIS_REQUEST,
    BASIS_COUNT,
};

/* A route, or a window id. */
struct load_part {
    const char *name;
    uint64_t count; /* 0 for work that is no request's */
    uint64_t cost;  /* in any one unit */
};

/* What a recording did, for the analyses to fill in. */
struct load {
    uint64_t counts[BASIS_COUNT];
    const GArray *parts[BASIS_COUNT]; /* struct load_part; NULL unless they add up to the count */
    double rate_error; /* by what part another run's rate may differ. Below 0 if it cannot tell */
};

struct basis {
    enum basis_kind kind;
    double scale;
    double error, bias; /* of the scale, as in struct yardstick */
    double mix;         /* a further bias for any part of the whole */
};
