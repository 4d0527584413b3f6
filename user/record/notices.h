/* What the sources that are built on bpf/notice.bpf.c have in common. */
#pragma once

#include "source.h"
#include "stacks.h"

#include <notice.skel.h>

/* Each one's watch begins with this. */
struct notice_watch {
    const struct source_context *context;
    struct notice_bpf *program;
    const struct target *target;
    struct probe_set *probes;
    struct stacks *stacks;
    GHashTable *threads; /* tid -> what the source keeps for it, which is freed with g_free */
};

void *notices_open(struct bpf_object_skeleton **skeleton);
void notices_close(void *program);

/* A watch of `size` bytes, armed at the probes that have one of `roles`; or NULL, with `error`. */
void *notices_arm(const struct source_context *context, void *program, const struct target *target,
                  unsigned roles, size_t size, GError **error);
void notices_flush(void *watch, bool is_last, struct event_progress *progress);
void notices_disarm(void *pointer);
void notices_release(void *pointer);

/* What is kept for a thread, all zeros at first. */
void *notices_thread(struct notice_watch *watch, uint32_t tid, size_t size);

/* An event at the record's thread and time. */
struct event notices_event(const struct notice_watch *watch, enum event_kind kind,
                           const struct record_header *record);

/* The record, if it is from a probe with that role; else NULL. */
static inline const struct notice_record *notice_in(const struct record_header *header,
                                                    enum probe_role role)
{
    const struct notice_record *notice = (const struct notice_record *)header;

    return header->kind == RECORD_NOTICE && notice->role == role ? notice : NULL;
}
