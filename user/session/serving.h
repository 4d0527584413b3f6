/* What --listen and --push ask for. */
#pragma once

#include "rules.h"

#include <netinet/in.h>

union listen_address {
    struct sockaddr any; /* of no family without --listen */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct serving {
    union listen_address address;
    char *push_url, *token_path;
    bool needs_no_token;
    GPtrArray *labels; /* KEY=VALUE */
};

static inline bool serving_is_wanted(const struct serving *serving)
{
    return serving->address.any.sa_family || serving->push_url;
}

static inline bool address_is_loopback(const union listen_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
