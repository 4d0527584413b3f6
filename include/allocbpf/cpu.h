/* The CPU's registers, for BPF programs and for those who talk to them. Outside an x86 folder they
 * are named only by their roles. */
#pragma once

/* x86-64's registers, in the order of the kernel's struct pt_regs. */
enum cpu_register {
    CPU_R15,
    CPU_R14,
    CPU_R13,
    CPU_R12,
    CPU_RBP,
    CPU_RBX,
    CPU_R11,
    CPU_R10,
    CPU_R9,
    CPU_R8,
    CPU_RAX,
    CPU_RCX,
    CPU_RDX,
    CPU_RSI,
    CPU_RDI,
    CPU_ORIG_RAX,
    CPU_RIP,
    CPU_FLAGS = 18,
    CPU_RSP,
    CPU_REGISTER_COUNT,
    CPU_NO_REGISTER = CPU_REGISTER_COUNT,
};

#define REG_PC CPU_RIP
#define REG_SP CPU_RSP
#define REG_FP CPU_RBP
#define REG_FLAGS CPU_FLAGS
#define REG_RESULT CPU_RAX
#define REG_SYSCALL CPU_ORIG_RAX /* the number of the system call that a thread is in */

/* A stopped thread's, as ptrace and a core dump give them: those above, and then a few more. */
#define CPU_SAVED_REGISTERS 27
#define REG_THREAD_POINTER 21
#define CPU_RED_ZONE_BYTES 128 /* below SP, which a leaf function may use */

#define CPU_NAME "x86-64"
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_ELF_RELATIVE R_X86_64_RELATIVE /* the relocation for a pointer into the same file */
#define CPU_CFA_AT_ENTRY 8                 /* above SP, at a function's first instruction */

/* DWARF's numbers for the registers that unwinding needs. */
#define DWARF_FP 6
#define DWARF_SP 7
#define DWARF_RETURN_ADDRESS 16

/* The register of a C function's argument, counted from 0. */
#define ARG(n)                                                                                     \
    ((n) == 0   ? CPU_RDI                                                                          \
     : (n) == 1 ? CPU_RSI                                                                          \
     : (n) == 2 ? CPU_RDX                                                                          \
     : (n) == 3 ? CPU_RCX                                                                          \
     : (n) == 4 ? CPU_R8                                                                           \
                : CPU_R9)

/* Of a struct pt_regs that BPF may read directly. */
#define REGISTER(registers, reg) (((const __u64 *)(registers))[reg])

/* Of a struct task_struct: where its thread's control block is. */
#define THREAD_POINTER(task) ((task)->thread.fsbase)

/* In that block, glibc's vector of each module's thread-locals. Its length comes before it. */
#define THREAD_VECTOR_OFFSET 8
#define THREAD_VECTOR_ENTRY_BYTES 16

/* For a C function that must leave every register as it found it. */
#define KEEPS_REGISTERS __attribute__((no_caller_saved_registers, target("general-regs-only")))
