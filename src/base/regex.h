/* regex.h: unanchored regular expressions in Go's syntax, on PCRE2. */
#pragma once

#include "base/memory.h"

typedef struct Regex Regex;

int regex_compile(const char *text, Regex **ret, char **error);
/* 1 or 0; negative if the match ran into its work limit, which callers must take as "leave it alone". */
int regex_match(const Regex *regex, const char *subject);
const char *regex_text(const Regex *regex);
void regex_free(Regex *regex);
DEFINE_CLEANUP(Regex *, regex_free)
