/* How to tell what CoreCLR's functions are busy with. Most texts are for its stress log, which
 * every build has. A comment names the function that has the text, and the callers that count. */
#include "finders.h"
#include "work_map.h"

#define MANAGED_EXCEPTION_CODE 0xe0434352 /* EXCEPTION_COMPLUS */

// clang-format off
static const struct work_clue list[] = {
    {CLUE_TEXT, "jit lock", WORK_JIT}, /* MethodDesc::JitCompileCode */
    {CLUE_TEXT, "Jit_Patchpoint:*", WORK_JIT},
    {CLUE_TEXT, "TieredCompilationManager::*", WORK_JIT},
    {CLUE_TEXT, "CallCountingManager::*", WORK_JIT},

    {CLUE_TEXT, "condemned generation num*", WORK_GC, 1}, /* GarbageCollectGeneration */
    {CLUE_TEXT, "Concurrent GC: Restarting EE*", WORK_GC},
    {CLUE_TEXT, "RareDisablePreemptiveGC: entering*", WORK_GC},
    {CLUE_TEXT, "Stopped in Jitted code*", WORK_GC},
    {CLUE_TEXT, "Finalizing object*", WORK_GC},

    {CLUE_TEXT, "LoadTypeHandle: Loading Class*", WORK_TYPES, 1}, /* LoadTypeHandleForTypeKey */
    {CLUE_TEXT, "DoRunClassInit:*", WORK_TYPES},

    {CLUE_TEXT, "File load lock", WORK_ASSEMBLIES},
    {CLUE_TEXT, "StorePEAssembly*", WORK_ASSEMBLIES, 1}, /* BindAssemblySpec */

    {CLUE_TEXT, "il stub gen lock", WORK_INTEROP},
    {CLUE_TEXT, "DoPrestub:*", WORK_BINDING, 1}, /* PreStubWorker */
    {CLUE_TEXT, "Verify_TypeLayout*", WORK_BINDING}, /* LoadDynamicInfoEntry */
    /* VSD_ResolveWorker and ExternalMethodFixupWorker */
    {CLUE_TEXT, "GenerateResolveStub", WORK_BINDING, 2},
    {CLUE_TEXT, "GenerateLookupStub", WORK_BINDING, 2}, /* before 10, Dictionary::PopulateEntry */
    {CLUE_TEXT, "CreateReturnConst", WORK_BINDING, 2}, /* since 10, DynamicHelperWorker */

    {CLUE_TEXT, "******* MANAGED EXCEPTION THROWN*", WORK_EXCEPTIONS, 1}, /* IL_Throw */
    {CLUE_TEXT, "Deferring exception propagation*", WORK_EXCEPTIONS},

    {CLUE_TEXT, "SetupThread *", WORK_THREADS},
    {CLUE_TEXT, "EEShutDown entered*", WORK_START_UP},

    {CLUE_LISTED, "GCInterface_AllocateNewArray", WORK_ALLOCATION},
    {CLUE_LISTED, "GCInterface_*", WORK_GC},
    {CLUE_LISTED, "ThreadNative_PollGC", WORK_GC},

    {CLUE_LISTED, "AssemblyNative_InternalLoad", WORK_ASSEMBLIES},
    {CLUE_LISTED, "AssemblyNative_LoadFrom*", WORK_ASSEMBLIES},

    {CLUE_LISTED, "ReflectionInvocation_RunClassConstructor", WORK_TYPES},
    {CLUE_LISTED, "InitClassHelper", WORK_TYPES},

    {CLUE_LISTED, "GenericHandleWorker", WORK_BINDING},
    {CLUE_LISTED, "ResolveVirtualFunctionPointer", WORK_BINDING},

    {CLUE_LISTED, "Sfi*", WORK_EXCEPTIONS},
    {CLUE_LISTED, "EHEnum*", WORK_EXCEPTIONS},
    {CLUE_LISTED, "CallCatchFunclet", WORK_EXCEPTIONS},
    {CLUE_LISTED, "CallFinallyFunclet", WORK_EXCEPTIONS},
    {CLUE_LISTED, "CallFilterFunclet", WORK_EXCEPTIONS},
    {CLUE_LISTED, "AppendExceptionStackFrame", WORK_EXCEPTIONS},
    {CLUE_LISTED, "ExceptionNative_*", WORK_EXCEPTIONS},
    {CLUE_LISTED, "StackTrace_*", WORK_EXCEPTIONS},
    {CLUE_LISTED, "GetStackFramesInternal", WORK_EXCEPTIONS},

    {CLUE_LISTED, "Monitor_*", WORK_LOCKS},
    {CLUE_LISTED, "TryEnter_FastPath*", WORK_LOCKS},
    {CLUE_LISTED, "Exit_FastPath", WORK_LOCKS},
    {CLUE_LISTED, "Enter", WORK_LOCKS},
    {CLUE_LISTED, "ReliableEnter*", WORK_LOCKS},
    {CLUE_LISTED, "Exit", WORK_LOCKS},
    {CLUE_LISTED, "ObjWait", WORK_LOCKS},
    {CLUE_LISTED, "ObjPulse*", WORK_LOCKS},

    {CLUE_LISTED, "ThreadNative_*", WORK_THREADS},
    {CLUE_LISTED, "WaitHandle_*", WORK_THREADS},
    {CLUE_LISTED, "WaitOneCore", WORK_THREADS},
    {CLUE_LISTED, "WaitMultiple*", WORK_THREADS},
    {CLUE_LISTED, "SpinWaitInternal", WORK_THREADS},
    {CLUE_LISTED, "SleepInternal", WORK_THREADS},
    {CLUE_LISTED, "SetEvent", WORK_THREADS},
    {CLUE_LISTED, "ReleaseSemaphore", WORK_THREADS},

    {CLUE_LISTED, "RuntimeTypeHandle_*", WORK_REFLECTION},
    {CLUE_LISTED, "RuntimeMethodHandle_*", WORK_REFLECTION},
    {CLUE_LISTED, "RuntimeFieldHandle_*", WORK_REFLECTION},
    {CLUE_LISTED, "RuntimeModule_*", WORK_REFLECTION},
    {CLUE_LISTED, "ModuleHandle_*", WORK_REFLECTION},
    {CLUE_LISTED, "Reflection*", WORK_REFLECTION},
    {CLUE_LISTED, "CustomAttribute_*", WORK_REFLECTION},
    {CLUE_LISTED, "AssemblyNative_*", WORK_REFLECTION},
    {CLUE_LISTED, "MetadataImport_*", WORK_REFLECTION},
    {CLUE_LISTED, "Signature_*", WORK_REFLECTION},
    {CLUE_LISTED, "TypeBuilder_*", WORK_REFLECTION},
    {CLUE_LISTED, "ModuleBuilder_*", WORK_REFLECTION},
    {CLUE_LISTED, "Delegate_BindTo*", WORK_REFLECTION},
    {CLUE_LISTED, "ParseAttributeArguments", WORK_REFLECTION},
    {CLUE_LISTED, "GetDynamicMethod", WORK_REFLECTION},
    {CLUE_LISTED, "InvokeMethod", WORK_REFLECTION},

    {CLUE_LISTED, "MarshalNative_*", WORK_INTEROP},
    {CLUE_LISTED, "StubHelpers_*", WORK_INTEROP},
    {CLUE_LISTED, "Mngd*", WORK_INTEROP},
    {CLUE_LISTED, "NativeLibrary_*", WORK_INTEROP},

    {CLUE_LISTED, "EventPipeInternal_*", WORK_DIAGNOSTICS},
    {CLUE_LISTED, "NativeRuntimeEventSource_*", WORK_DIAGNOSTICS},

    /* A single-file host has these too. */
    {CLUE_LISTED, "SystemNative_*", WORK_LIBRARY},
    {CLUE_LISTED, "CompressionNative_*", WORK_LIBRARY},
    {CLUE_LISTED, "CryptoNative_*", WORK_LIBRARY},
    {CLUE_LISTED, "GlobalizationNative_*", WORK_LIBRARY},
    {CLUE_LISTED, "Brotli*", WORK_LIBRARY},
    {CLUE_TEXT, "Using internal fxr", WORK_START_UP, 1},

    {CLUE_SYMBOL, "coreclr_*", WORK_START_UP},

    {CLUE_THREAD, ".NET Tiered*", WORK_JIT},
    {CLUE_THREAD, ".NET Server GC", WORK_GC},
    {CLUE_THREAD, ".NET BGC", WORK_GC},
    {CLUE_THREAD, ".NET Finalizer", WORK_GC},
    {CLUE_THREAD, ".NET EventPipe", WORK_DIAGNOSTICS},
    {CLUE_THREAD, ".NET Debug*", WORK_DIAGNOSTICS},
    {0},
};
// clang-format on

/* Takes over `functions`. */
static void mark_all(struct work_map *map, GPtrArray *functions, const char *work)
{
    for (guint i = 0; i < functions->len; i++)
        work_map_mark(map, ((const struct function *)functions->pdata[i])->range.start, work, 0);
    g_ptr_array_unref(functions);
}

static void mark_by_code(struct work_map *map, struct elf_image *image)
{
    const uint32_t exception_code = MANAGED_EXCEPTION_CODE;
    g_autoptr(Program) program = program_new(image);
    struct coreclr_collector collector;

    /* Its callers are AllocateObject, AllocateString and those for arrays. */
    if (coreclr_find_gateway(program, &collector, NULL))
        work_map_mark(map, collector.gateway->range.start, WORK_ALLOCATION, 1);
    mark_all(map, coreclr_select_fast_helpers(program), WORK_ALLOCATION);
    mark_all(map, coreclr_select_pgo_helpers(program), WORK_PGO);
    mark_all(map, program_select_by_bytes(program, &exception_code, sizeof(exception_code)),
             WORK_EXCEPTIONS);
}

static const char *work_of_module(const struct module *module)
{
    if (g_str_has_prefix(module->name, "libclrgc"))
        return NULL;
    if (g_str_has_prefix(module->name, "libclrjit."))
        return WORK_JIT;
    return g_str_has_prefix(module->name, "libSystem.") ? WORK_LIBRARY : WORK_START_UP;
}

const struct work_clues coreclr_work_clues = {list, mark_by_code, work_of_module};
