/* The little that the agent needs of CoreCLR's profiling interfaces, from its corprof.idl and
 * cor.h. An object begins with its table of methods, whose slots never change. */
#pragma once

#include <stdint.h>

typedef int32_t result; /* negative for failure */
#define RESULT_NO_INTERFACE ((result)0x80004002)

/* All their arguments are integers or pointers, which a variadic call passes in the same way. */
typedef result com_method(void *self, ...);
#define COM_CALL(object, slot, ...)                                                                \
    (*(com_method *const *const *)(object))[slot](object, ##__VA_ARGS__)

struct guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

static const struct guid callback2_id = {
    0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}};
static const struct guid callback3_id = {
    0x4fd2ed52, 0x7731, 0x4b8d, {0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5}};
static const struct guid info3_id = {
    0xb555ed4f, 0x452a, 0x4e54, {0x8b, 0x39, 0xb5, 0x36, 0x0b, 0xad, 0x32, 0xa0}};
static const struct guid import_id = {
    0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
static const struct guid emit_id = {
    0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};

enum slot {
    QUERY_INTERFACE = 0,
    RELEASE = 2,
    FACTORY_CREATE_INSTANCE = 3,
    FACTORY_SLOTS = 5,

    CALLBACK_INITIALIZE = 3, /* ICorProfilerCallback3 */
    CALLBACK_MODULE_LOAD_FINISHED = 14,
    CALLBACK_COMPILATION_STARTED = 23,
    CALLBACK_COMPILATION_FINISHED = 24,
    CALLBACK_CACHED_SEARCH_STARTED = 25,
    CALLBACK_INLINING = 28,
    CALLBACK_SUSPEND_STARTED = 42,
    CALLBACK_SUSPEND_FINISHED = 43,
    CALLBACK_SUSPEND_ABORTED = 44,
    CALLBACK_UNWIND_ENTER = 62,
    CALLBACK_UNWIND_LEAVE = 63,
    CALLBACK_CATCHER_ENTER = 66,
    CALLBACK_SLOTS = 83,

    INFO_GET_FUNCTION_INFO = 15, /* ICorProfilerInfo3 */
    INFO_SET_EVENT_MASK = 16,
    INFO_SET_FUNCTION_ID_MAPPER = 18,
    INFO_GET_MODULE_METADATA = 21,
    INFO_SET_HOOKS = 61,
    INFO_GET_MODULE_INFO = 70,

    IMPORT_GET_TYPE_PROPS = 12, /* IMetaDataImport */
    IMPORT_GET_METHOD_PROPS = 30,
    IMPORT_IS_VALID_TOKEN = 61,
    IMPORT_GET_OUTER_TYPE = 62,
    EMIT_SET_IMPLEMENTATION_FLAGS = 48, /* IMetaDataEmit */
};

enum {
    MONITOR_MODULE_LOADS = 0x4,
    MONITOR_COMPILATION = 0x20,
    MONITOR_EXCEPTIONS = 0x40,
    MONITOR_ENTER_LEAVE = 0x1000,
    MONITOR_SUSPENDS = 0x10000,
    MONITOR_CACHE_SEARCHES = 0x20000,
};

#define MODULE_IS_DYNAMIC 0x4
#define OPEN_TO_READ 0
#define OPEN_TO_WRITE 1
#define FIRST_METHOD_TOKEN 0x06000001
#define LAST_METHOD_TOKEN 0x06ffffff
#define METHOD_NO_INLINING 0x8
