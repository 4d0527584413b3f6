/* Separate debug files, where distributions and objcopy put them. */
#pragma once

#include "process/process.h"

/* If the module is stripped, looks for its debug file by build id and by debug link, among the
 * process's files and then ours, and adds that file's symbols. Only the first call acts. */
void debug_file_load(const struct process *process, const struct module *module);
