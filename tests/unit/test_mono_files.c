/* Mono's binary, its class library and that library's AOT image, whole and damaged. */
#include "mono/aot_image.h"
#include "mono/layout.h"
#include "mono/x86/guards.h"
#include "support.h"

#include <fcntl.h>
#include <unistd.h>

static struct metadata *metadata_of(int fd)
{
    struct metadata *metadata = metadata_read(fd);

    close(fd);
    return metadata;
}

static struct elf_image *image_of(const char *path)
{
    struct elf_image *image = elf_image_open(open(path, O_RDONLY));

    cr_assert_not_null(image, "cannot read %s", path);
    return image;
}

static const struct metadata *if_same_id(void *metadata, const char *name, const char *id)
{
    (void)name;
    return g_ascii_strcasecmp(metadata_module_id(metadata), id) ? NULL : metadata;
}

/* The offsets are those in the debug data of Debian's mono-runtime-dbg. */
Test(mono_files, the_layout_is_read_from_the_stripped_binary)
{
    g_autoptr(ElfImage) image = image_of(MONO_BINARY);
    g_autoptr(Program) program = program_new(image);
    struct mono_layout layout;

    cr_assert(mono_layout_find(program, &layout, NULL));
    cr_assert_str_eq(layout.version, "6.8.0.105");
    cr_assert(layout.class_rank == 0x1a && layout.class_size == 0x1c && layout.class_name == 0x40);
    cr_assert(layout.class_element_size == 0x88 && layout.class_type == 0xb0);
    cr_assert(layout.method_name == 0x18 && layout.domain_jit_table == 0x148);
}

Test(mono_files, another_program_fails_the_check)
{
    g_autoptr(ElfImage) image = image_of("/proc/self/exe");
    g_autoptr(Program) program = program_new(image);
    g_autoptr(GError) no_layout = NULL, no_guards = NULL;
    struct mono_layout layout;

    cr_assert_not(mono_layout_find(program, &layout, &no_layout));
    cr_assert_null(mono_select_guarded(program, &no_guards));
    cr_assert(no_layout && no_guards);
}

/* The compiler's own symbol for a method holds its name, with all punctuation flattened. */
static bool fits_symbol(const char *name, const char *symbol)
{
    const char *method = strchr(name, '.') ? strrchr(name, '.') + 1 : "";
    g_autofree char *letters = g_strndup(method, strspn(method, G_CSET_A_2_Z G_CSET_a_2_z));

    return *method && strstr(symbol, letters);
}

Test(mono_files, every_precompiled_method_has_a_rule_and_the_name_that_its_symbol_has)
{
    g_autoptr(Metadata) metadata = metadata_of(open(MSCORLIB, O_RDONLY));
    g_autoptr(ElfImage) image = image_of(MSCORLIB_AOT);
    g_autoptr(AotImage) aot = aot_image_open(image);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int methods = 0;

    for (uint64_t address = 0; address < 16 << 20; address += 16) {
        const char *symbol = elf_image_symbol_at(image, address);
        struct code_info code;

        if (!symbol || !g_hash_table_add(seen, (char *)symbol) ||
            !aot_image_find(aot, address, (struct assembly_source){if_same_id, metadata}, &code))
            continue;

        g_autofree char *name = code.name;

        if (code.rule.base == UNWIND_NONE || !fits_symbol(name, symbol))
            cr_assert_fail("%s for %s", name, symbol);
        methods++;
    }
    cr_assert_gt(methods, 24000);
}

Test(mono_files, a_damaged_assembly_gives_names_or_none)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GByteArray) whole = contents_of("/usr/lib/mono/4.5/System.Core.dll");
    size_t root = (size_t)((uint8_t *)memmem(whole->data, whole->len, "BSJB", 4) - whole->data);
    int opened = 0, named = 0;

    for (int round = 0; round < 150; round++) {
        g_autoptr(GByteArray) bytes =
            g_byte_array_append(g_byte_array_new(), whole->data, whole->len);

        damage(random, bytes, 0, 600, round % 3);
        damage(random, bytes, root, root + 300, round % 4);
        damage(random, bytes, root, bytes->len, 20000);

        g_autoptr(Metadata) metadata = metadata_of(file_holding(bytes->data, bytes->len));

        opened += metadata != NULL;
        for (int i = 0; metadata && i < 300; i++) {
            const uint32_t tables[] = {0x06, 0x0a, 0x2b, g_rand_int(random)};
            g_autofree char *name =
                metadata_method_name(metadata, tables[i % 4] << 24 | g_rand_int(random) % 5000);

            named += name != NULL;
        }
    }
    cr_assert(opened > 0 && opened < 150 && named > 0, "%d opened", opened);
}

Test(mono_files, a_damaged_aot_image_gives_methods_or_none)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Metadata) metadata = metadata_of(open(MSCORLIB, O_RDONLY));
    g_autoptr(GByteArray) bytes = contents_of(MSCORLIB_AOT);
    int found = 0;

    for (int round = 0; round < 12; round++) {
        damage(random, bytes, 4096, bytes->len - 4096, 30000);

        g_autoptr(ElfImage) image = elf_image_open(file_holding(bytes->data, bytes->len));
        g_autoptr(AotImage) aot = image ? aot_image_open(image) : NULL;

        for (int i = 0; aot && i < 2000; i++) {
            struct code_info code = {0};

            found += aot_image_find(aot, g_rand_int(random) % (6 << 20),
                                    (struct assembly_source){if_same_id, metadata}, &code);
            g_free(code.name);
        }
    }
    cr_assert_gt(found, 0);
}

Test(mono_files, metadata_that_is_read_on_demand_gives_the_same_names)
{
    int fd = open(MSCORLIB, O_RDONLY);
    const struct memory file = memory_in_file(fd);
    g_autoptr(Metadata) lazy = metadata_open(&file, 0);
    g_autoptr(Metadata) whole = metadata_of(open(MSCORLIB, O_RDONLY));

    assert_text(metadata_type_name(lazy, 1), "<Module>");
    for (uint32_t row = 1; row <= metadata_method_count(whole); row += 37) {
        g_autofree char *name = metadata_method_name(whole, TOKEN_METHOD_DEF | row);

        assert_text(metadata_method_name(lazy, TOKEN_METHOD_DEF | row), name);
    }
    close(fd);
}
