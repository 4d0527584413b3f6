/* The function of trap_cost.c. The kernel emulates a push, as it does every instruction that we
 * probe. */
#include "alloc/trap_cost.h"

__asm__(".pushsection .text\n"
        ".globl probed_function\n"
        "probed_function: push %rbx\n"
        "pop %rbx\n"
        "ret\n"
        ".popsection");
