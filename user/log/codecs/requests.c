/* Requests, and where their time goes. */
#include "codec.h"

const struct codec requests_codec = {
    .kinds = {{EVENT_REQUEST,
               {"request",
                {FIELD("ns", request.ns), FIELD("count", request.count),
                 FIELD("part", request.part), FIELD("stack", request.stack),
                 FIELD("unfinished", request.is_unfinished), FIELD("guessed", request.is_guessed)},
                .is_sparse = true}},
              {EVENT_REQUEST_TIME,
               {"spent",
                {FIELD("ns", request.ns), FIELD("samples", request.count),
                 FIELD("part", request.part), FIELD("stack", request.stack)},
                .is_sparse = true}}},
};
