add_layer(runtime
    SOURCES
        runtime.c
        coreclr/allocators.c coreclr/byte_counters.c coreclr/collector.c coreclr/coreclr_runtime.c
        coreclr/diagnostics.c coreclr/eventpipe.c coreclr/fast_helpers.c coreclr/heap_dump.c
        coreclr/heap_sites.c coreclr/monitors.c coreclr/nettrace.c coreclr/notices.c
        coreclr/regions.c
        coreclr/diagnostics_socket.c coreclr/settings.c stream_wait.c
        coreclr/thread_ends.c
        mono/alloc_sites.c mono/byte_counters.c mono/guards.c mono/managed_allocators.c
        mono/mono_runtime.c mono/notices.c mono/sgen_heap.c mono/sgen_layout.c mono/sgen_roots.c
        mono/sgen_walk.c
        native_aot/native_aot_runtime.c
    USES symbolizer)
