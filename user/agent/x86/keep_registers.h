/* How a C function is made to leave every register as it found it. */
#pragma once

#define KEEPS_REGISTERS __attribute__((no_caller_saved_registers, target("general-regs-only")))
