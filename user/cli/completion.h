/* What the shells' completion scripts ask of allocbpf. */
#pragma once

#define COMPLETE_COMMAND "__complete"

/* `words` follow the program's name, up to the one that is being typed. Prints a candidate on each
 * line, or none where the shell should offer files. */
void print_completions(char **words);
