/* Native code: its shapes, its names, and the containers that it runs in. */
#include "arch/x86/x86.h"
#include "binary/symbol_table.h"
#include "process/container.h"
#include "support.h"

#include <ucontext.h>

#define CODE(text) cursor_over(text, sizeof(text) - 1)
#define HEX_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct code_range function = {0x1000, 0x100};

static void assert_epilogue(struct cursor code, int cfa_offset, int fp_offset)
{
    struct unwind_rule rule = unwind_epilogue_rule(code, 0x1080, function);

    cr_assert_eq(rule.base, cfa_offset ? UNWIND_FROM_SP : UNWIND_NONE);
    cr_assert(rule.cfa_offset == cfa_offset && rule.fp_offset == fp_offset);
}

Test(native, an_epilogue_is_pops_and_a_way_out)
{
    assert_epilogue(CODE("\xc3"), 8, 0);
    assert_epilogue(CODE("\x5b\x41\x5d\x5d\xc3"), 32, -16); /* pop rbx; pop r13; pop rbp; ret */
    assert_epilogue(CODE("\x5d\x41\x5f\x48\xff\xe0"), 24,
                    -24); /* pop rbp; pop r15; rex.w jmp rax */
    assert_epilogue(CODE("\xff\x25\0\0\0\0"), 8, 0);
    assert_epilogue(CODE("\xe9\x7b\0\0\0"), 8, 0); /* to the first byte past the function */
    assert_epilogue(CODE("\xe9\x7a\0\0\0"), 0, 0);
    assert_epilogue(CODE("\x41\xff\xe0"), 0, 0); /* a switch */
    assert_epilogue(CODE("\x5d\x90"), 0, 0);
    assert_epilogue(CODE("\x5d\x5d"), 0, 0);
    assert_epilogue(CODE(""), 0, 0);
}

Test(native, a_frame_pointer_holds_once_it_is_set)
{
    cr_assert_eq(unwind_frame_pointer_rule(CODE("\x55\x48\x89\xe5")).cfa_offset, 8);
    cr_assert_eq(unwind_frame_pointer_rule(CODE("\x48\x89\xe5\x90")).base, UNWIND_FROM_SP);
    cr_assert_eq(unwind_frame_pointer_rule(CODE("\x55\x90\x90\x90")).base, UNWIND_GUESS);
}

Test(native, a_return_address_follows_a_call)
{
    const char *const calls[] = {"..\xe8....",    ".....\xff\xd0",    "....\xff\x50.",
                                 ".\xff\x15....", "\xff\x94\x24....", "....\xff\x14\x24"};

    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        cr_assert(code_ends_in_call((const uint8_t *)calls[i]), "call %zu", i);
    cr_assert_not(code_ends_in_call((const uint8_t *)".....\xff\xe0"));
    cr_assert_not(code_ends_in_call((const uint8_t *)"....\xff\xd0."));
}

Test(native, a_signal_frame_holds_the_registers_that_it_interrupted)
{
    ucontext_t saved = {
        .uc_mcontext.gregs = {[REG_RIP] = 0x401000, [REG_RSP] = 0x9000, [REG_RBP] = 7}};
    struct stack_sample frame = {
        .sp = 0x8000, .memory_address = 0x8000, .memory = cursor_over(&saved, sizeof(saved))};

    cr_assert(unwind_step(&frame, (struct unwind_rule){UNWIND_SIGNAL}));
    cr_assert(frame.pc == 0x401000 && frame.sp == 0x9000 && frame.fp == 7);
}

Test(native, names_are_demangled_without_parameters)
{
    assert_text(symbol_demangled("_ZN4node5StartEiPPc"), "node::Start");
    assert_text(symbol_demangled("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    assert_text(symbol_demangled("_RNvNtCs1234_4shop4cart5total"), "shop::cart::total");
    assert_text(symbol_demangled("_Znot"), "_Znot");
    assert_text(symbol_demangled("main"), "main");
}

Test(native, a_unit_and_a_pod_are_known_by_their_cgroups)
{
    g_auto(ProcessHome) service =
        home_in_cgroups("0::/user.slice/user@1.service/app.slice/shop.service/a\n", "");
    g_auto(ProcessHome) pod = home_in_cgroups(
        "0::/../kubepods-burstable-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice/crio-" HEX_ID
        ".scope\n",
        "");
    g_auto(ProcessHome) none = home_in_cgroups("0::/\n", "");

    cr_assert_str_eq(service.unit, "shop.service");
    cr_assert_str_eq(pod.pod, "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0");
    cr_assert_str_eq(pod.container, "0123456789ab");
    cr_assert(!service.container && !service.pod && !pod.unit && !pod.namespace && !none.unit);
}

Test(native, a_container_is_known_by_its_cgroup)
{
    assert_text(container_in_cgroups("0::/system.slice/docker-" HEX_ID ".scope\n"), "0123456789ab");
    assert_text(container_in_cgroups("3:cpu:/\n2:pids:/kubepods/pod1/" HEX_ID "\n"),
                "0123456789ab");
    assert_text(container_in_cgroups("0::/machine.slice/libpod-" HEX_ID ".scope/container\n"),
                "0123456789ab");
    assert_text(container_in_cgroups("0::/lxc.payload.web/system.slice/a.service\n"), "web");
    assert_text(container_in_cgroups("0::/machine.slice/machine-db.scope/payload\n"), "db");
    cr_assert_null(container_in_cgroups("0::/user.slice/user-1000.slice/session-3.scope\n"));
}
