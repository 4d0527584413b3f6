/* An ELF file: its symbols, lines, probes and unwind rules, the dataflow over its code, and Mono's
 * tables of precompiled methods. */
#include "arch/x86/dataflow.h"
#include "binary/dwarf_lines.h"
#include "binary/symbol_table.h"
#include "binary/usdt_notes.h"
#include "fuzz.h"
#include "mono/aot_image.h"
#include "work_map.h"

#define FUNCTIONS 8

extern const struct work_clues coreclr_work_clues, mono_work_clues;

static const struct metadata *find_nothing(void *context, const char *name, const char *id)
{
    (void)context;
    use_name(g_strconcat(name, id, NULL));
    return NULL;
}

static void examine(struct program *program, struct aot_image *aot, uint64_t address)
{
    struct elf_image *image = program_image(program);
    const struct function *function = program_function(program, address);
    const char *symbol = elf_image_symbol_at(image, address);
    struct code_info code = {0};
    struct dwarf_frame frames[MAX_NATIVE_INLINES];

    use_name(symbol ? symbol_demangled(symbol) : NULL);
    for (size_t i = dwarf_frames_at(image, address + 16, frames); i--;)
        use_name(g_strconcat(frames[i].source.file, frames[i].source.checksum, frames[i].function,
                             NULL));
    elf_image_unwind_rule(image, address + 4);
    program_first_global_read(program, function);
    if (function && function->count)
        program_registers(program, function, function->count - 1);
    if (aot && aot_image_find(aot, address, (struct assembly_source){find_nothing}, &code))
        use_name(code.name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(ElfImage) image = elf_image_open(file_holding(bytes, size));

    if (!image)
        return 0;

    g_autoptr(Program) program = program_new(image);
    g_autoptr(AotImage) aot = aot_image_open(image);
    g_autoptr(GArray) sites = usdt_points_of(image, "allocbpf", "window_begin");
    const GArray *functions = elf_image_functions(image);

    for (guint i = 0; i < sites->len; i++)
        usdt_parse_operands(g_array_index(sites, struct usdt_point, i).operands,
                            &(struct usdt_spec){0});
    elf_image_pointer_to(image, elf_image_find_string(image, "allocbpf"));
    elf_image_build_id(image);
    work_map_of(image, size % 2 ? &coreclr_work_clues : &mono_work_clues);
    program_export(program, "allocbpf_window_end");
    for (guint i = 0; i < MIN(functions->len, FUNCTIONS); i++)
        examine(program, aot, g_array_index(functions, struct code_range, i).start);
    for (uint64_t address = 0x1000; aot && address < 0x1800; address += 0x80)
        examine(program, aot, address);
    return 0;
}
