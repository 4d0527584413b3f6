/* What JIT code calls. The method is in r14 on the way in, and in rdi on the way out. */
#include <allocbpf/hooks.h>
#include <sys/sdt.h>

.macro stub name, method, step
        .globl \name
        .hidden \name
        .type \name, @function
\name:  .cfi_startproc
        push %rdi
        .cfi_adjust_cfa_offset 8
        push %rsi
        .cfi_adjust_cfa_offset 8
        mov \method, %rdi
        mov $\step, %esi
        call hooks_fire
        pop %rsi
        .cfi_adjust_cfa_offset -8
        pop %rdi
        .cfi_adjust_cfa_offset -8
        cmpb $0, is_suspending(%rip)
        jne slow_return
        ret
        .cfi_endproc
        .size \name, . - \name
.endm

        .text
        stub enter_stub, %r14, HOOK_ENTER
        stub leave_stub, %rdi, HOOK_LEAVE

/* To stop a thread the runtime sends it signals until one finds it in managed code. With hooks that
 * can take a second, since nearly all come during a trap. But the kernel holds a signal back while it
 * steps over a probed instruction, and after this one the thread is in managed code. */
#undef _SDT_NOP
#define _SDT_NOP ret
        .type slow_return, @function
slow_return:
        .cfi_startproc
        STAP_PROBE(allocbpf, hook)
        .cfi_endproc
        .size slow_return, . - slow_return

        .section .note.GNU-stack, "", @progbits
