/* spelling.h: words that match without regard to case, - or _, and what a misspelt one probably meant. */
#pragma once

#include "base/memory.h"

bool same_word(const char *a, const char *b);
/* The nearest of CHOICES if it is near enough to be a slip, or NULL. */
const char *nearest_word(const char *word, char *const *choices);
/* "did you mean X?", or else "expected A, B or C". */
char *spelling_advice(const char *word, char *const *choices);
