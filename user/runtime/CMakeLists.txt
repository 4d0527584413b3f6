add_layer(runtime
    SOURCES
        runtime.c
        coreclr/allocators.c coreclr/byte_counters.c coreclr/collector.c coreclr/coreclr_runtime.c
        coreclr/diagnostics.c coreclr/fast_helpers.c coreclr/nettrace.c
        mono/alloc_sites.c mono/byte_counters.c mono/guards.c mono/managed_allocators.c
        mono/mono_runtime.c
    USES symbolizer)
