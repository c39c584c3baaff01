/* spelling.h: words that match without regard to case, - or _, and what a misspelt one probably meant. */
#pragma once

#include "base/memory.h"

bool same_word(const char *a, const char *b);
/* The nearest of CHOICES if it is near enough to be a slip, or NULL. It is never the word's opposite. */
const char *nearest_word(const char *word, char *const *choices);
/* The same for a letter or two alone: a key that shares only some words with another does something else. */
const char *nearest_key(const char *key, char *const *keys);
/* "did you mean X?", or else "expected A, B or C". */
char *spelling_advice(const char *word, char *const *choices);
