/* What a runtime's own code is busy with. In a CPU sample, a frame with one of these names stands
 * for the runtime's frames that have no symbols. Logs hold the names. */
#pragma once

#define WORK_JIT "[JIT]"
#define WORK_PGO "[PGO counters]"
#define WORK_GC "[GC]"
#define WORK_ALLOCATION "[allocation]"
#define WORK_TYPES "[type loading]"
#define WORK_ASSEMBLIES "[assembly loading]"
#define WORK_BINDING "[call binding]"
#define WORK_EXCEPTIONS "[exceptions]"
#define WORK_LOCKS "[locks]"
#define WORK_THREADS "[threads]"
#define WORK_REFLECTION "[reflection]"
#define WORK_INTEROP "[interop]"
#define WORK_LIBRARY "[class library]"
#define WORK_DIAGNOSTICS "[diagnostics]"
#define WORK_START_UP "[start-up and exit]"
#define WORK_OTHER "[runtime]"

#define ALL_WORK                                                                                   \
    WORK_JIT, WORK_PGO, WORK_GC, WORK_ALLOCATION, WORK_TYPES, WORK_ASSEMBLIES, WORK_BINDING,       \
        WORK_EXCEPTIONS, WORK_LOCKS, WORK_THREADS, WORK_REFLECTION, WORK_INTEROP, WORK_LIBRARY,    \
        WORK_DIAGNOSTICS, WORK_START_UP, WORK_OTHER
