/* EventPipe's stream in pieces. */
#include "coreclr/nettrace.h"
#include "fuzz.h"

static void consume(void *unused, const struct program_event *event)
{
    (void)unused;
    g_assert_true(g_utf8_validate(event->name, -1, NULL));
    g_assert_true(!event->argument || g_utf8_validate(event->argument, -1, NULL));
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
