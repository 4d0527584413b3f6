/* How to tell what Mono's functions are busy with. Its assertions name their source files. */
#include "work_map.h"

// clang-format off
static const struct work_clue list[] = {
    {CLUE_FILE, "mini.c", WORK_JIT},
    {CLUE_FILE, "method-to-ir.c", WORK_JIT},

    {CLUE_TEXT, "Minor overflow", WORK_GC}, /* sgen_perform_collection */
    {CLUE_TEXT, "user request", WORK_GC},
    {CLUE_FILE, "sgen-stw.c", WORK_GC},
    {CLUE_FILE, "sgen-workers.c", WORK_GC},
    {CLUE_FILE, "mono-threads-posix-signals.c", WORK_GC}, /* a thread is stopped for one */

    {CLUE_TEXT, "collect-before-alloc-triggered", WORK_ALLOCATION, 1}, /* mono_gc_alloc_obj */
    {CLUE_FILE, "sgen-alloc.c", WORK_ALLOCATION},

    {CLUE_TEXT, "Static Fields", WORK_TYPES}, /* mono_class_create_runtime_vtable */
    {CLUE_FILE, "class-init.c", WORK_TYPES},

    {CLUE_FILE, "assembly.c", WORK_ASSEMBLIES},

    {CLUE_FILE, "mini-trampolines.c", WORK_BINDING},

    {CLUE_FILE, "mini-exceptions.c", WORK_EXCEPTIONS},
    {CLUE_TEXT, "mono_create_corlib_exception_*", WORK_EXCEPTIONS},
    {CLUE_TEXT, "exceptions-*", WORK_EXCEPTIONS}, /* the file of each CPU */

    {CLUE_FILE, "monitor.c", WORK_LOCKS},
    {CLUE_TEXT, "mono_monitor_*", WORK_LOCKS},
    {CLUE_TEXT, "ves_icall_System_Threading_Monitor_*", WORK_LOCKS},
    {CLUE_SYMBOL, "mono_monitor_*", WORK_LOCKS},

    {CLUE_TEXT, "ves_icall_System_Threading_*", WORK_THREADS},
    {CLUE_FILE, "threadpool*", WORK_THREADS},

    {CLUE_TEXT, "ves_icall_InternalInvoke*", WORK_REFLECTION},
    {CLUE_TEXT, "ves_icall_Runtime*", WORK_REFLECTION},
    {CLUE_TEXT, "ves_icall_System_Reflection_*", WORK_REFLECTION},
    {CLUE_TEXT, "ves_icall_MonoCustomAttrs_*", WORK_REFLECTION},
    {CLUE_FILE, "sre*", WORK_REFLECTION},

    {CLUE_TEXT, "ves_icall_System_Runtime_InteropServices_*", WORK_INTEROP},

    {CLUE_TEXT, "ves_icall_System_IO_*", WORK_LIBRARY},
    {CLUE_TEXT, "ves_icall_System_Net_*", WORK_LIBRARY},
    {CLUE_FILE, "w32file*", WORK_LIBRARY},
    {CLUE_FILE, "w32socket*", WORK_LIBRARY},

    {CLUE_SYMBOL, "mono_main", WORK_START_UP},
    {CLUE_SYMBOL, "mono_jit_init*", WORK_START_UP},
    {CLUE_TEXT, "Mono Jit statistics*", WORK_START_UP}, /* mini_cleanup, as the next */
    {CLUE_TEXT, "Printing runtime stats at shutdown*", WORK_START_UP},

    {CLUE_THREAD, "SGen worker", WORK_GC},
    {CLUE_THREAD, "Finalizer", WORK_GC},
    {CLUE_THREAD, "Debugger agent", WORK_DIAGNOSTICS},
    {0},
};
// clang-format on

const struct work_clues mono_work_clues = {list};
