/* ELF files, instructions and dataflow, on functions of this very program. */
#include "arch/x86/dataflow.h"
#include "process/process.h"
#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

__asm__(".text\n"
        ".type two_paths, @function\n"
        "two_paths: .cfi_startproc\n"
        "  push %rbx\n .cfi_def_cfa_offset 16\n" /* 0 */
        "  mov %rdi, %rbx\n"
        "  mov 24(%rsi), %r12\n"
        "  lea 8(%rsi), %r13\n"
        "  test %edx, %edx\n"
        "  je 1f\n" /* 5 */
        "  mov $7, %r13d\n"
        "  call two_paths\n"                    /* 7 */
        "1: pop %rbx\n .cfi_def_cfa_offset 8\n" /* 8 */
        "  ret\n"
        ".cfi_endproc\n"
        ".size two_paths, . - two_paths\n");

void two_paths(void);

static struct process *self;
static const struct module *module;
static uint64_t address;

static void open_self(void)
{
    self = process_open(getpid(), NULL);
    module = process_module_at(self, (uintptr_t)two_paths);
    address = (uintptr_t)two_paths - module->bias;
}

static void close_self(void)
{
    process_free(self);
}

TestSuite(binary, .init = open_self, .fini = close_self);

Test(binary, an_address_has_its_symbol_and_its_rule)
{
    cr_assert_str_eq(elf_image_symbol_at(module->image, address + 3), "two_paths");
    cr_assert_eq(elf_image_unwind_rule(module->image, address).cfa_offset, 8);
    cr_assert_eq(elf_image_unwind_rule(module->image, address + 3).cfa_offset, 16);
    cr_assert_eq(elf_image_unwind_rule(module->image, address + 3).base, UNWIND_FROM_SP);
}

Test(binary, only_what_both_paths_agree_on_is_known)
{
    g_autoptr(Program) program = program_new(module->image);
    const struct function *function = program_function(program, address);
    const struct registers *at_call = program_registers(program, function, 7);
    const struct registers *at_join = program_registers(program, function, 8);

    cr_assert_eq(function->count, 10);
    cr_assert(value_is_constant(at_call->of[CPU_R13]) && at_call->of[CPU_R13].offset == 7);
    cr_assert_eq(at_join->of[CPU_R13].kind, VALUE_UNKNOWN);
    cr_assert_eq(at_join->of[CPU_RDI].kind, VALUE_UNKNOWN, "a call clobbers it");
    cr_assert_eq(registers_holder(at_join, CPU_RDI), CPU_RBX);
    cr_assert(at_join->of[CPU_R12].kind == VALUE_LOAD && at_join->of[CPU_R12].origin == CPU_RSI &&
              at_join->of[CPU_R12].offset == 24);
}

Test(binary, only_pushes_and_direct_branches_are_cheap_to_probe)
{
    g_autoptr(Program) program = program_new(module->image);
    const struct function *function = program_function(program, address);

    for (size_t i = 0; i < function->count; i++)
        cr_assert_eq(x86_is_emulated(&function->code[i]), i == 0 || i == 5 || i == 7, "at %zu", i);
    cr_assert_null(program_function(program, address + 1), "decoding starts at a function's start");
}

Test(binary, memory_that_is_not_there_reads_as_nothing)
{
    uint64_t word;

    cr_assert(process_read(self, (uintptr_t)&address, &word, sizeof(word)) && word == address);
    cr_assert_not(process_read(self, 16, &word, sizeof(word)));
    cr_assert_not(process_read(self, UINT64_MAX - 3, &word, sizeof(word)));
    cr_assert_null(process_string(self, 16));
    cr_assert_not(process_is_gone(self));
}

Test(binary, a_process_is_gone_once_it_runs_another_program_or_exits)
{
    char *command[] = {"/bin/sh", "-c", "echo; read line; exec sh -c 'echo; read line'", NULL};
    int input, output;
    GPid pid;
    char byte;

    cr_assert(g_spawn_async_with_pipes(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                       &pid, &input, &output, NULL, NULL));
    cr_assert_eq(read(output, &byte, 1), 1);

    g_autoptr(Process) first = process_open(pid, NULL);

    cr_assert_not(process_is_gone(first));
    cr_assert(write(input, "\n", 1) == 1 && read(output, &byte, 1) == 1);

    g_autoptr(Process) second = process_open(pid, NULL);

    cr_assert(process_is_gone(first) && !process_is_gone(second));
    close(input);
    cr_assert_eq(waitpid(pid, NULL, 0), pid);
    cr_assert(process_is_gone(second));
    close(output);
}

Test(binary, a_file_that_is_cut_short_while_it_is_mapped_reads_as_zeros)
{
    g_autoptr(GByteArray) bytes = contents_of(MONO_BINARY);
    g_autoptr(ElfImage) image = elf_image_open(file_holding(bytes->data, bytes->len));
    uint64_t exported = elf_image_export(image, "mono_get_root_domain");

    cr_assert_neq(cursor_uint_at(elf_image_bytes(image, exported), 0, 8), 0);
    cr_assert_eq(ftruncate(elf_image_fd(image), 0), 0);
    cr_assert_eq(cursor_uint_at(elf_image_bytes(image, exported), 0, 8), 0);
    cr_assert_eq(elf_image_export(image, "mono_jit_init"), 0);
}

/* Returns how many instructions it has seen, or 0 if an answer was wrong. */
static void *read_c_library(void *unused)
{
    size_t count = 0;

    (void)unused;
    for (int round = 0; round < 20; round++) {
        g_autoptr(Process) process = process_open(getpid(), NULL);
        const struct module *library = process_module_exporting(process, "gnu_get_libc_version");
        g_autoptr(Program) program = program_new(library->image);
        const struct function *find = program_export(program, "lfind");

        if (g_strcmp0(elf_image_symbol_at(library->image, find->range.start), "lfind") != 0 ||
            elf_image_unwind_rule(library->image, find->range.start).cfa_offset != CPU_CFA_AT_ENTRY)
            return NULL;
        count += find->count;
        elf_images_release_pages();
    }
    return GSIZE_TO_POINTER(count);
}

Test(binary, threads_share_images_as_they_come_and_go)
{
    GThread *other = g_thread_new("other", read_c_library, NULL);
    void *count = read_c_library(NULL);

    cr_assert(count && g_thread_join(other) == count);
}
