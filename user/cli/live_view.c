#include "live_view.h"

#include "live_table.h"
#include "status_area.h"

#include <sys/stat.h>
#include <unistd.h>

#define REFRESH_MS 1000

struct live_view {
    const struct profile *profile;
    struct live_summary *summary;
    guint source;
};

bool live_view_is_wanted(const struct options *options)
{
    struct stat out;
    bool is_piped = !fstat(STDOUT_FILENO, &out) && (S_ISFIFO(out.st_mode) || S_ISSOCK(out.st_mode));

    return !options->operands && !is_piped && status_area_style() != STATUS_NONE;
}

static gboolean refresh(void *pointer)
{
    const struct live_view *view = pointer;
    struct status_size size = status_area_size();
    bool is_full = status_area_style() == STATUS_FULL;

    profile_watch(view->profile, view->summary);

    g_autofree char *text =
        is_full ? live_table(view->summary, size.columns, size.rows) : live_line(view->summary);

    (is_full ? status_area_show : status_area_show_line)(text);
    return G_SOURCE_CONTINUE;
}

struct live_view *live_view_new(struct profile *profile)
{
    struct live_view *view = g_new0(struct live_view, 1);

    view->profile = profile;
    view->summary = live_summary_new(&profile->recording);
    view->source = g_timeout_add(REFRESH_MS, refresh, view);
    return view;
}

void live_view_free(struct live_view *view)
{
    if (!view)
        return;
    status_area_clear();
    g_source_remove(view->source);
    live_summary_free(view->summary);
    g_free(view);
}
