#include "read_logs.h"

#include "human.h"
#include "log_merge.h"
#include "log_reader.h"
#include "runtime.h"
#include "segment_store.h"
#include "status_area.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <sys/stat.h>

#define QUIET_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define BAR "####################"

struct input {
    const char *path;
    struct log_reader *reader; /* a file's is closed until its turn, since there may be thousands */
    uint64_t wall_time_ms;
    uint64_t bytes; /* 0 for a pipe */
    bool is_core;
};

struct progress {
    uint64_t done_bytes; /* of earlier logs */
    uint64_t total_bytes;
    bool has_pipe;
    uint64_t next_ns;
};

static void show_progress(void *context, uint64_t file_bytes)
{
    struct progress *progress = context;
    uint64_t bytes = progress->done_bytes + file_bytes;

    if (now_ns() < progress->next_ns)
        return;

    double percent = MIN(percent_of(bytes, progress->total_bytes), 100);
    int length = (int)strlen(BAR);
    g_autofree char *line = progress->has_pipe
                                ? g_strdup_printf("reading: %s", human_bytes((double)bytes).text)
                                : g_strdup_printf("reading %3.0f%% [%-*.*s] of %s", percent, length,
                                                  (int)(percent * length / 100), BAR,
                                                  human_bytes((double)progress->total_bytes).text);

    status_area_show_line(line);
    progress->next_ns = now_ns() + REDRAW_NS;
}

static bool open_input(struct input *input, GError **error)
{
    bool is_standard = !strcmp(input->path, "-");
    FILE *file = is_standard ? stdin : fopen(input->path, "re");
    int cause = errno;
    struct stat status;

    if (!file)
        return fail(error, ERROR_FAILED, "cannot read %s: %s.\n%s", input->path, g_strerror(cause),
                    cause == EACCES ? "Only its owner can read a log: run as that user."
                                    : "Give the path of the .mlpd file that a recording wrote.");
    if (!is_standard && !fstat(fileno(file), &status) && S_ISREG(status.st_mode))
        input->bytes = (uint64_t)status.st_size;
    input->is_core = input->bytes && core_file_is_one(fileno(file));
    if (input->is_core) {
        input->wall_time_ms = core_file_time_ms(fileno(file));
        fclose(file);
        return true;
    }
    input->reader = log_reader_open(file, is_standard ? "standard input" : input->path, error);
    return input->reader != NULL;
}

static void close_input(void *input)
{
    g_clear_pointer(&((struct input *)input)->reader, log_reader_free);
}

static int compare_inputs(const void *left, const void *right)
{
    const struct input *a = left, *b = right;

    return (a->wall_time_ms > b->wall_time_ms) - (a->wall_time_ms < b->wall_time_ms);
}

/* Every header is read before any log is, so a wrong file is refused at once. */
static GArray *list_inputs(char *const *paths, size_t count, struct progress *progress,
                           GError **error)
{
    g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(struct input));

    g_array_set_clear_func(inputs, close_input);
    for (size_t i = 0; i < count; i++) {
        struct input input = {paths[i]};

        if (!open_input(&input, error))
            return NULL;
        if (input.reader)
            input.wall_time_ms = log_reader_wall_time_ms(input.reader);
        progress->total_bytes += input.bytes;
        progress->has_pipe |= !input.bytes;
        if (input.bytes)
            close_input(&input);
        g_array_append_val(inputs, input);
    }
    g_array_sort(inputs, compare_inputs);
    return g_steal_pointer(&inputs);
}

static uint64_t wall_ns_of(const GArray *inputs, guint index)
{
    return g_array_index(inputs, struct input, index).wall_time_ms * NS_PER_MS;
}

/* There may be weeks of segments. One ends when the next with its name begins. */
static void drop_excluded(GArray *inputs, struct time_range *range, struct progress *progress)
{
    guint last = inputs->len - 1;
    uint64_t step_ns = last ? wall_ns_of(inputs, last) - wall_ns_of(inputs, last - 1) : 0;
    const char *next_path = "";
    uint64_t next_ns = 0;

    time_range_set_dates(range, wall_ns_of(inputs, 0), wall_ns_of(inputs, last) + step_ns);
    for (guint i = inputs->len; i-- && inputs->len > 1;) {
        struct input input = g_array_index(inputs, struct input, i);
        uint64_t begin_ns = wall_ns_of(inputs, i);

        if (time_range_excludes(range, begin_ns, UINT64_MAX) ||
            (time_range_excludes(range, begin_ns, next_ns) &&
             segment_paths_are_alike(input.path, next_path))) {
            progress->total_bytes -= input.bytes;
            g_array_remove_index(inputs, i);
        }
        next_path = input.path;
        next_ns = begin_ns;
    }
}

bool read_logs(char *const *paths, size_t count, const struct core_options *cores,
               struct time_range *range, struct event_sink sink, GError **error)
{
    struct progress progress = {.next_ns = now_ns() + QUIET_NS};
    g_autoptr(GArray) inputs = list_inputs(paths, count, &progress, error);
    g_autoptr(Catalog) catalog = catalog_new(sink);
    g_autoptr(LogMerge) merge = log_merge_new(catalog_sink(catalog));
    struct log_options options = {
        .catalog = catalog,
        .respell = runtime_respell_mono_method,
        .on_progress = status_area_style() == STATUS_NONE ? NULL : show_progress,
        .context = &progress,
    };
    bool is_read = inputs != NULL;

    if (inputs && range)
        drop_excluded(inputs, range, &progress);
    for (guint i = 0; is_read && i < inputs->len; i++) {
        struct input *input = &g_array_index(inputs, struct input, i);

        options.sink = log_merge_next(merge);
        if (input->is_core)
            is_read = core_read(input->path, cores, catalog, options.sink, error);
        else
            is_read = (input->reader || open_input(input, error)) && input->reader &&
                      log_reader_read(input->reader, &options, error);
        progress.done_bytes += input->bytes;
        close_input(input);
    }
    log_merge_finish(merge);
    status_area_clear();
    return is_read;
}
