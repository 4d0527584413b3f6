/* Windows from the marker library. Its marks come through the ring, in order with the objects. A
 * runtime loads it at its first call, so until then each change of libraries waits for us. */
#include "usdt_probes.h"
#include "window_feed.h"

#include <inttypes.h>

struct marker_feed {
    struct window_feed feed;
    struct probe_set *loader;
    bool has_library;
};

#define MAX_ID_CHARACTERS 256

static const struct usdt_probe begin_probe = {"allocbpf", "window_begin"};
static const struct usdt_probe end_probe = {"allocbpf", "window_end"};
static const struct usdt_probe mark_probe = {"allocbpf", "window_mark"};
static const struct usdt_probe switch_probe = {"allocbpf", "window_switch"};

/* In each library that has the probe. */
static bool arm_probe(struct marker_feed *self, const struct usdt_probe *probe,
                      struct bpf_program *program, GError **error)
{
    const struct source_state *base = &self->feed.exact->base;
    g_autoptr(GPtrArray) modules = modules_with_usdt(base->target->process, probe);

    self->has_library |= modules->len > 0;
    for (guint i = 0; i < modules->len; i++) {
        if (!usdt_arm(&(struct usdt_arming){base, program, probe}, modules->pdata[i], error))
            return false;
    }
    return true;
}

/* The end first, or a window could stay open. The marks last, or the first would lack activities.
 */
static bool look_for_library(struct marker_feed *self, GError **error)
{
    const struct exact_context *exact = self->feed.exact;
    const struct exact_bpf *bpf = exact->program;

    process_refresh(exact->base.target->process);
    return arm_probe(self, &end_probe, bpf->progs.on_window_end, error) &&
           (!self->has_library ||
            (arm_probe(self, &begin_probe, bpf->progs.on_window_begin, error) &&
             (!exact->shared->follows_activities ||
              arm_probe(self, &switch_probe, bpf->progs.on_window_switch, error)) &&
             arm_probe(self, &mark_probe, bpf->progs.on_window_mark, error)));
}

/* Only now: closing a link waits for the thread that is in its probe, and can block arming. */
static void stop_holding(struct marker_feed *self)
{
    self->feed.exact->shared->loader_handled_ns = UINT64_MAX;
    g_clear_pointer(&self->loader, probe_set_free);
}

static void consume_loader(struct marker_feed *self, const struct record_header *record)
{
    const struct exact_context *exact = self->feed.exact;
    g_autoptr(GError) error = NULL;

    if (!look_for_library(self, &error))
        source_warn_of_gap(&exact->base, "%s", g_strdelimit(error->message, "\n", ' '));
    else if (self->has_library && exact->shared->loader_missed_ns >= record->time_ns)
        source_warn_of_gap(&exact->base,
                           "allocbpf was too busy to arm the marker library as it was loaded, so "
                           "the first windows may be missing.");
    exact->shared->loader_handled_ns = record->time_ns;
    if (self->has_library)
        stop_holding(self);
}

/* The caller frees the result. */
static char *id_of(const struct marker_record *record)
{
    const struct named_marker_record *named = (const struct named_marker_record *)record;

    if (record->header.kind != RECORD_NAMED_MARKER)
        return g_strdup_printf("%" PRId64, (int64_t)record->id);

    g_autofree char *name =
        g_utf8_make_valid(named->name, (gssize)strnlen(named->name, sizeof(named->name)));

    return g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), MAX_ID_CHARACTERS));
}

static void consume(struct window_feed *feed, const struct record_header *header)
{
    struct marker_feed *self = (struct marker_feed *)feed;
    const struct marker_record *record = (const struct marker_record *)header;

    if (header->kind == RECORD_LOADER && self->loader)
        consume_loader(self, header);
    if (header->kind != RECORD_MARKER && header->kind != RECORD_NAMED_MARKER)
        return;

    g_autofree char *id = record->is_beginning ? id_of(record) : NULL;
    struct mark mark = {header->time_ns, header->tid, 0, record->is_beginning, id};

    *(record->is_beginning ? &mark.activity : &mark.within) = record->activity;
    windows_mark(feed->windows, &mark);
}

static void add_object(struct window_feed *feed, const struct object *object)
{
    struct object by_tid = *object;

    by_tid.thread = object->tid;
    windows_add_object(feed->windows, &by_tid);
}

static void disarm(struct window_feed *feed)
{
    struct marker_feed *self = (struct marker_feed *)feed;

    window_feed_stop(feed, false);
    stop_holding(self);
    /* The beginning first, or a window could stay open. */
    g_ptr_array_set_size(feed->exact->base.links, 0);
}

static void finish(struct window_feed *feed)
{
    window_feed_warn_of_unended(feed);
    if (!((struct marker_feed *)feed)->has_library)
        source_warn(&feed->exact->base,
                    "it never loaded liballocbpf_marker.so. Put that beside its assembly.");
}

static void free_feed(struct window_feed *feed)
{
    disarm(feed);
    g_free(feed);
}

struct window_feed *marker_feed_new(const struct exact_context *exact, struct windows *windows,
                                    GError **error)
{
    static const struct window_feed_ops ops = {consume, add_object, NULL,
                                               disarm,  finish,     free_feed};
    struct marker_feed *self = g_new0(struct marker_feed, 1);
    g_autoptr(GArray) hooks =
        probes_on_exports(exact->base.target->process, loader_hooks, PROBE_LOADER);
    struct probe_set_options loader =
        source_probes(&exact->base, exact->program->progs.on_loader, 1U << PROBE_LOADER);

    loader.first_point = loader.probes->len;
    loader.probes = hooks;
    *self = (struct marker_feed){{&ops, exact, windows}};
    self->loader = probe_set_new_armed(exact->base.context->uprobes, &loader, error);
    if (!self->loader || !look_for_library(self, error)) {
        free_feed(&self->feed);
        return NULL;
    }
    if (self->has_library)
        stop_holding(self);
    return &self->feed;
}
