/* As vmlinux.h, for the way from a descriptor to when its TCP socket last received data. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inet_connection_sock {
    struct {
        __u32 lrcvtime; /* in jiffies */
    } icsk_ack;
};

struct sock {
    __u16 sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct file {
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

#pragma clang attribute pop
