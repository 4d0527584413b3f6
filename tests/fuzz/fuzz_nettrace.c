/* EventPipe's stream in pieces, and its events as those of a heap snapshot. */
#include "coreclr/heap_dump.h"
#include "coreclr/nettrace.h"
#include "fuzz.h"

#define OBJECTS_EVENT 18 /* its types are addresses in a process: fuzz_tables.c has those */

static void add_reference(void *unused, uint64_t address)
{
    (void)unused;
    (void)address;
}

static void add_root(void *unused, const struct event_root *root)
{
    (void)unused;
    use_name(g_strdup(root->name));
}

static void consume(void *unused, const struct program_event *event)
{
    (void)unused;
    g_assert_true(g_utf8_validate(event->name, -1, NULL));
    g_assert_true(!event->argument || g_utf8_validate(event->argument, -1, NULL));
    if (event->id != OBJECTS_EVENT)
        coreclr_read_heap_event(
            event, &(struct heap_sink){.add_reference = add_reference, .add_root = add_root});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct nettrace *trace =
        nettrace_new("Microsoft-Windows-DotNETRuntime", (struct program_event_sink){consume});
    struct stream_progress progress = {0};
    size_t piece = size / (1 + size % 5) + 1;

    for (size_t at = 0; at < size; at += piece) {
        if (!nettrace_feed(trace, cursor_over(bytes + at, MIN(piece, size - at)), &progress))
            break;
    }
    nettrace_free(trace);
    return 0;
}
