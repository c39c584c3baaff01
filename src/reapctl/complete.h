/* complete.h: what the shells' completion scripts ask, as `reapctl __complete WORD... UNFINISHED`. */
#pragma once

#define COMPLETE_COMMAND "__complete"

/* Prints a line for each way to finish the last of WORDS, as WORD or WORD:DESCRIPTION, or else the line ":files".
 * Of --flag=value, only the value is finished. No cluster is contacted. */
void print_completions(char *const *words);
