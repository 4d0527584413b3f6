#include "core_reader.h"

#include "snapshot.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <fcntl.h>

#define TIME_NS NS_PER_S /* a dump has no clock */
#define GIVE_BINARIES "Copy the process's own binaries into a folder, and give that to --sysroot."

static bool always(void *unused G_GNUC_UNUSED)
{
    return true;
}

static bool is_runtime(const char *path)
{
    const char *name = strrchr(path, '/') + 1;

    return strstr(name, "coreclr") || strstr(name, "mono");
}

static bool is_assembly(const char *path)
{
    return g_str_has_suffix(path, ".dll") || g_str_has_suffix(path, ".exe");
}

static bool is_executable(const char *path)
{
    return !strstr(path, ".so") && !is_assembly(path);
}

static const char *first_that(const GPtrArray *paths, bool (*matters)(const char *))
{
    for (guint i = 0; i < paths->len; i++) {
        if (matters(paths->pdata[i]))
            return paths->pdata[i];
    }
    return NULL;
}

/* Returns false, and replaces `error`, if a file that matters is not the one that it mapped. */
static bool check_files(const struct core_file *core, bool (*matters)(const char *), GError **error)
{
    const char *different = first_that(core->different, matters);
    const char *missing = first_that(core->missing, matters);

    if (!different && !missing)
        return true;
    g_clear_error(error);
    return fail(error, ERROR_FAILED, "its %s is %s.\n" GIVE_BINARIES,
                different ? different : missing,
                different ? "another build than the one here" : "not here");
}

static bool refuse_for_lack(const struct core_file *core, GError **error)
{
    g_clear_error(error);
    if (core->is_cut)
        return fail(error, ERROR_FAILED,
                    "it is cut short.\nCopy it again, or raise ulimit -c and take another.");
    return fail(error, ERROR_FAILED,
                "it does not have the heap.\nTake one with dotnet-dump collect --type Heap, or "
                "set DOTNET_DbgMiniDumpType=2.");
}

static bool copy(const struct core_file *core, struct snapshot *snapshot, GError **error)
{
    enum copy_result result = COPY_OUTGROWN;

    for (int tries = 0; tries < 2 && result == COPY_OUTGROWN; tries++) {
        if (!snapshot_prepare(snapshot, error))
            return false;
        result = snapshot_copy(snapshot, core->threads, error);
    }
    if (result == COPY_IN_GC)
        return fail(
            error, ERROR_FAILED,
            "it was taken in the middle of a GC, while objects were moving.\nTake another.");
    return result == COPY_DONE || refuse_for_lack(core, error);
}

static struct snapshot *take(const struct core_file *core, struct runtime *runtime,
                             const struct core_options *options, GError **error)
{
    g_autoptr(Snapshot) snapshot = snapshot_new(
        runtime,
        &(struct snapshot_options){proc_available_bytes() / 2, options->shows_strings, {always}},
        NULL);

    if (!snapshot) {
        refuse_for_lack(core, error);
        return NULL;
    }
    if (!copy(core, snapshot, error) || !snapshot_mark(snapshot, error))
        return NULL;

    struct heap_reader *reader = snapshot_reader(snapshot);
    const char *wrong =
        reader->ops->find_wrong_assembly ? reader->ops->find_wrong_assembly(reader) : NULL;

    if (wrong)
        fail(error, ERROR_FAILED, "its %s is another build than the one here.\n" GIVE_BINARIES,
             wrong);
    return wrong || !check_files(core, is_assembly, error) ? NULL : g_steal_pointer(&snapshot);
}

/* Its first argument that is an assembly, or else its command. The caller frees the result. */
static char *name_of(const struct core_file *core)
{
    g_auto(GStrv) arguments = g_strsplit(core->arguments, " ", -1);

    for (char **each = arguments; *each; each++) {
        if (is_assembly(*each))
            return g_path_get_basename(*each);
    }
    return g_strdup(*core->command ? core->command : NAME_UNKNOWN);
}

static bool read_core(int fd, const struct core_options *options, struct catalog *catalog,
                      struct event_sink sink, GError **error)
{
    uint64_t wall_time_ms = core_file_time_ms(fd);
    g_autoptr(CoreFile) core = core_file_open(fd, options->sysroot, error);

    if (!core)
        return false;
    if (!runtime_is_loaded(core->process))
        return check_files(core, is_runtime, error) && check_files(core, is_executable, error) &&
               fail(
                   error, ERROR_FAILED,
                   "its process ran no runtime that allocbpf knows.\nGive a dump of .NET or Mono.");

    g_autoptr(Runtime) runtime = runtime_open(core->process, 0, NULL, error);

    if (!runtime) {
        if (!g_error_matches(*error, ALLOCBPF_ERROR, ERROR_UNKNOWN_BUILD) &&
            check_files(core, is_assembly, error))
            refuse_for_lack(core, error);
        return false;
    }

    g_autoptr(Snapshot) snapshot = take(core, runtime, options, error);
    g_autofree char *name = name_of(core);
    struct event event = {EVENT_SETTINGS, (uint32_t)core->pid, .time_ns = TIME_NS,
                          .settings = {wall_time_ms, .modes = MODE_SNAPSHOT, .is_from_dump = true}};

    if (!snapshot)
        return false;
    event_emit(sink, &event);
    event_emit(sink, &(struct event){EVENT_PROCESS, event.pid, .time_ns = TIME_NS,
                                     .process = {name, runtime->description}});
    event.snapshot = (struct event_snapshot){0};
    while (snapshot_write_some(snapshot, &event, catalog, sink))
        continue;
    event_emit(sink, &(struct event){EVENT_END, .time_ns = TIME_NS});
    return true;
}

bool core_read(const char *path, const struct core_options *options, struct catalog *catalog,
               struct event_sink sink, GError **error)
{
    g_autoptr(GError) problem = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail(error, ERROR_FAILED, "cannot read %s: %s.", path, g_strerror(errno));
    return read_core(fd, options, catalog, sink, &problem) ||
           fail(error, ERROR_FAILED, "cannot read the core dump %s: %s", path, problem->message);
}
