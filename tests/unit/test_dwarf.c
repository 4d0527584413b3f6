/* Lines and inlined functions from DWARF, as gcc and clang write it. */
#include "binary/debug_file.h"
#include "binary/dwarf_lines.h"
#include "support.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#define SOURCE TEST_WORKLOADS "/inlines.c"

static char *folder;

/* Returns its output, for the caller to free. */
static char *shell(const char *command)
{
    char *words[] = {"/bin/sh", "-ec", (char *)command, NULL}, *output = NULL;
    int status = -1;

    g_spawn_sync(folder, words, NULL, 0, NULL, NULL, &output, NULL, &status, NULL);
    cr_assert_eq(status, 0, "%s", command);
    return output;
}

static void make_folder(void)
{
    folder = g_dir_make_tmp("dwarf-XXXXXX", NULL);
}

static void remove_folder(void)
{
    g_free(shell("rm -r \"$PWD\""));
    g_free(folder);
}

TestSuite(dwarf, .init = make_folder, .fini = remove_folder, .timeout = 120);

/* `then` works on the file "program". */
static struct elf_image *build(const char *compiler, const char *then)
{
    g_autofree char *command = g_strdup_printf(
        "rm -f *; %s -O2 -Wl,--export-dynamic-symbol=outer -o program " SOURCE "; %s", compiler,
        then);
    g_autofree char *path = g_build_filename(folder, "program", NULL);
    g_autoptr(Process) self = process_open(getpid(), NULL);

    g_free(shell(command));

    struct module module = {elf_image_open(open(path, O_RDONLY | O_CLOEXEC)), path, "program"};

    debug_file_load(self, &module);
    return module.image;
}

static uint32_t line_marked(const char *mark)
{
    g_autofree char *text = NULL, *comment = g_strdup_printf("/* %s */", mark);
    uint32_t line = 1;

    cr_assert(g_file_get_contents(SOURCE, &text, NULL, NULL));
    for (const char *at = text, *end = strstr(text, comment); at < end; at++)
        line += *at == '\n';
    return line;
}

static struct code_range range_of_outer(struct elf_image *image)
{
    return *elf_image_function_at(image, elf_image_export(image, "outer"));
}

/* The frames of the first instruction on the innermost line. */
static size_t frames_of_add(struct elf_image *image, struct dwarf_frame *frames)
{
    struct code_range outer = range_of_outer(image);
    uint32_t line = line_marked("add");

    for (uint64_t address = outer.start; address < outer.start + outer.size; address++) {
        size_t count = dwarf_frames_at(image, address, frames);

        if (count && frames[0].source.line == line)
            return count;
    }
    return 0;
}

static void assert_chain(const char *compiler, const char *then)
{
    g_autoptr(ElfImage) image = build(compiler, then);
    struct dwarf_frame frames[MAX_NATIVE_INLINES];

    cr_assert_eq(frames_of_add(image, frames), 3, "%s; %s", compiler, then);
    cr_assert_str_eq(frames[0].function, "inner");
    cr_assert_str_eq(frames[1].function, "middle");
    cr_assert_null(frames[2].function);
    cr_assert_eq(frames[1].source.line, line_marked("calls inner"));
    cr_assert_eq(frames[2].source.line, line_marked("calls middle"));
    for (size_t i = 0; i < 3; i++)
        cr_assert_str_eq(frames[i].source.file, SOURCE);
}

static void assert_no_lines(const char *compiler, const char *then)
{
    g_autoptr(ElfImage) image = build(compiler, then);

    cr_assert_eq(frames_of_add(image, (struct dwarf_frame[MAX_NATIVE_INLINES]){0}), 0);
}

Test(dwarf, each_compiler_and_version_gives_the_marked_lines)
{
    const char *const compilers[] = {"gcc -gdwarf-5",    "gcc -gdwarf-4", "gcc -gdwarf-2",
                                     "gcc -g -gdwarf64", "gcc -g -gz",    "clang -gdwarf-5",
                                     "clang -gdwarf-4"};

    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++)
        assert_chain(compilers[i], "");
}

Test(dwarf, a_function_that_the_linker_dropped_has_no_lines)
{
    assert_chain("gcc -g -ffunction-sections -Wl,--gc-sections", "");
}

Test(dwarf, every_line_equals_that_of_addr2line)
{
    g_autoptr(ElfImage) image = build("gcc -gdwarf-4", "");
    struct code_range outer = range_of_outer(image);
    g_autoptr(GString) command = g_string_new("addr2line -i -e program");
    g_autoptr(GString) ours = g_string_new(NULL);
    struct dwarf_frame frames[MAX_NATIVE_INLINES];

    for (uint64_t address = outer.start; address < outer.start + outer.size; address++) {
        g_string_append_printf(command, " %" G_GINT64_MODIFIER "x", address);
        for (size_t i = 0, count = dwarf_frames_at(image, address, frames); i < count; i++)
            g_string_append_printf(ours, "%s:%u\n", frames[i].source.file, frames[i].source.line);
    }
    assert_text(shell(g_string_append(command, " | sed 's/ (discr.*//'")->str), ours->str);
}

Test(dwarf, clang_gives_the_checksum_of_the_file)
{
    g_autoptr(ElfImage) image = build("clang -gdwarf-5 -Wl,--build-id=0xabcdef01", "");
    struct dwarf_frame frames[MAX_NATIVE_INLINES];

    cr_assert(frames_of_add(image, frames));
    assert_text(shell("md5sum " SOURCE " | head -c 32"), frames[0].source.checksum);
    cr_assert_str_eq(elf_image_build_id(image), "abcdef01");
}

#define SPLIT(strip)                                                                               \
    "objcopy --only-keep-debug --compress-debug-sections program program.debug;"                   \
    "objcopy " strip " --add-gnu-debuglink=program.debug program;"

Test(dwarf, lines_come_from_the_debug_file_of_the_same_build)
{
    assert_chain("gcc -g", SPLIT("--strip-all"));
    assert_chain("gcc -g", SPLIT("--strip-debug"));
    assert_no_lines("gcc -g", SPLIT("--strip-all") "gcc -g -O1 -o program.debug " SOURCE);
    assert_no_lines("gcc", "");
}

#define DWZ "cp program twin; dwz -m shared program twin;"

Test(dwarf, names_come_from_the_file_that_dwz_shares)
{
    assert_chain("gcc -g", DWZ);
    assert_chain("gcc -gdwarf-4", DWZ SPLIT("--strip-all"));
}

Test(dwarf, a_fifo_that_the_file_names_is_not_opened)
{
    g_autoptr(ElfImage) split = build("gcc -g -gsplit-dwarf", "f=$(ls *.dwo); rm $f; mkfifo $f");

    cr_assert_eq(frames_of_add(split, (struct dwarf_frame[MAX_NATIVE_INLINES]){0}), 1);
    assert_no_lines("gcc -g", DWZ "rm shared; mkfifo shared");
}

Test(dwarf, too_much_is_not_inflated)
{
    assert_no_lines("gcc -g", "truncate -s 33M zeros;"
                              "objcopy --add-section .debug_macro=zeros program;"
                              "objcopy --compress-debug-sections program");
}

Test(dwarf, damage_gives_other_lines_at_worst)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(18);
    const char *const compilers[] = {"gcc -gdwarf-4", "clang -gdwarf-5"};

    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        g_autoptr(ElfImage) whole = build(compilers[i], "");
        struct code_range outer = range_of_outer(whole);
        GElf_Shdr first, after;

        gelf_getshdr(elf_section_named(elf_image_elf(whole), ".debug_info"), &first);
        gelf_getshdr(elf_section_named(elf_image_elf(whole), ".symtab"), &after);
        for (int round = 0; round < 500; round++) {
            g_autoptr(GByteArray) bytes = contents_of_fd(elf_image_fd(whole));
            struct dwarf_frame frames[MAX_NATIVE_INLINES];

            damage(random, bytes, first.sh_offset, after.sh_offset, 1 + round % 16);

            g_autoptr(ElfImage) image = elf_image_open(file_holding(bytes->data, bytes->len));

            for (uint64_t at = 0; at < outer.size; at += 16) {
                size_t count = dwarf_frames_at(image, outer.start + at, frames);

                cr_assert(!count || (!frames[count - 1].function && frames[0].source.file));
            }
        }
    }
}
