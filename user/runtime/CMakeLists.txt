add_layer(runtime
    SOURCES runtime.c mono/alloc_sites.c mono/byte_counters.c mono/guards.c mono/mono_runtime.c
    USES symbolizer)
