#include "runtime.h"

#include "mono/mono_runtime.h"

#include <allocbpf/error.h>
#include <allocbpf/records.h>
#include <inttypes.h>

#define MAX_INSTRUCTION_BYTES 15
#define BREAKPOINT 0xcc

static const struct runtime_ops *const runtimes[] = {&mono_runtime_ops};

bool runtime_is_loaded(struct process *process)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->find_module(process))
            return true;
    }
    return false;
}

char *runtime_list_supported(void)
{
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        g_string_append_printf(list, "%s%s", i ? ", and " : "", runtimes[i]->supported);
    return g_string_free(list, false);
}

struct runtime *runtime_open(struct process *process, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        const struct module *module = runtimes[i]->find_module(process);

        if (module)
            return runtimes[i]->open(process, module, error);
    }

    g_autofree char *supported = runtime_list_supported();

    fail(error, ERROR_NO_RUNTIME,
         "it runs no runtime that allocbpf knows.\n"
         "allocbpf records %s. If this process starts the program, give the PID of that child.",
         supported);
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    if (runtime->managed)
        runtime->managed->ops->free(runtime->managed);
    g_clear_pointer(&runtime->probes, g_array_unref);
    g_free(runtime->description);
    g_free(runtime->caveat);
    runtime->ops->free(runtime);
}

static bool is_same_in_process(const struct process *process, const struct module *module,
                               const struct instruction *instruction)
{
    struct cursor file = elf_image_bytes(module->image, instruction->address);
    const uint8_t *expected = cursor_take(&file, instruction->length);
    uint8_t live[MAX_INSTRUCTION_BYTES];

    if (!expected || instruction->length > sizeof(live) ||
        !process_read(process, module->bias + instruction->address, live, instruction->length))
        return false;
    /* Another tracer may have a probe here, and the kernel shares it. */
    return (live[0] == expected[0] || live[0] == BREAKPOINT) &&
           !memcmp(live + 1, expected + 1, instruction->length - 1U);
}

bool runtime_add_probe(struct runtime *runtime, const struct module *module,
                       const struct instruction *instruction, const struct probe_site *site,
                       GError **error)
{
    struct probe probe = {.site = *site, .module = module};
    const char *problem = NULL;

    if (!x86_is_emulated(instruction))
        problem = "would have to be single-stepped";
    else if (!elf_image_offset_of(module->image, instruction->address, &probe.file_offset) ||
             !is_same_in_process(runtime->process, module, instruction))
        problem = "is not the same in memory as in the file";
    else if (runtime->probes->len >= MAX_SITES_PER_TARGET)
        problem = "is one probe point too many";
    if (problem)
        return fail(error, ERROR_FAILED, "the instruction at %s+0x%" PRIx64 " %s", module->name,
                    instruction->address, problem);
    g_array_append_val(runtime->probes, probe);
    return true;
}

void runtime_explain_failure(const struct runtime *runtime, const GError *check, GError **error)
{
    fail(error, ERROR_FAILED,
         "its runtime, %s, failed a check: %s. Nothing was armed.\n"
         "Run the program on %s. If it is on that, please report this message as a bug.",
         runtime->description, check->message, runtime->ops->supported);
}
