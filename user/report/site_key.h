/* What tells samples apart, and sets of whatever an analysis keeps for each such key. */
#pragma once

#include "recording.h"

#define NO_TYPE 0

struct site_key {
    uint32_t pid, labels, type, stack;
    uint64_t detail; /* whatever else an analysis tells them apart by. Filters ignore it */
};

static inline struct site_key site_key_of(const struct recording *recording,
                                          const struct event *event)
{
    struct event_site site = event_site(event);

    return (struct site_key){event->pid, labels_of_event(recording->labels, event), site.type,
                             site.stack};
}

/* The same with its thread, whether or not a filter asks about threads. */
static inline struct site_key site_key_with_thread(const struct recording *recording,
                                                   const struct event *event)
{
    struct site_key key = site_key_of(recording, event);

    key.labels = labels_with_thread(recording->labels, key.labels, event->tid);
    return key;
}

/* 0 if it has no such label. */
static inline uint32_t site_key_tid(const struct recording *recording, struct site_key key)
{
    return (uint32_t)labels_at(recording->labels, key.labels)->tid;
}

/* NULL if it has no such label. */
static inline const char *site_key_route(const struct recording *recording, struct site_key key)
{
    return labels_at(recording->labels, key.labels)->values[LABEL_ROUTE];
}

static inline guint site_key_hash(const void *pointer)
{
    const struct site_key *key = pointer;

    return (key->stack * 0x9e3779b1U + key->type) * 0x85ebca6bU + key->labels * 0xc2b2ae35U +
           key->pid + (guint)key->detail * 0x27d4eb2fU;
}

static inline gboolean site_keys_equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct site_key));
}

/* A set of structures that each begin with their key. The recording owns it. */
static inline GHashTable *site_set_new(const struct recording *recording)
{
    GHashTable *set = g_hash_table_new_full(site_key_hash, site_keys_equal, g_free, NULL);

    return ARENA_KEEP(recording->arena, set, g_hash_table_unref);
}

/* Adds one of `size` bytes if there is none, with zeros after its key. */
static inline void *site_set_get(GHashTable *set, struct site_key key, size_t size)
{
    struct site_key *entry = g_hash_table_lookup(set, &key);

    if (!entry) {
        entry = g_malloc0(size);
        *entry = key;
        g_hash_table_add(set, entry);
    }
    return entry;
}
