add_layer(runtime
    SOURCES
        runtime.c
        coreclr/allocators.c coreclr/byte_counters.c coreclr/collector.c coreclr/coreclr_runtime.c
        mono/alloc_sites.c mono/byte_counters.c mono/guards.c mono/mono_runtime.c
    USES symbolizer)
