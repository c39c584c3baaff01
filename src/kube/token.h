/* token.h: bearer tokens. */
#pragma once

#include "base/clock.h"

/* TEXT without the white space around it. NULL if nothing is left, or if it could not stand in a header. */
char *token_clean(const char *text);
/* The exp claim if TOKEN is a JWT that has one; else NEVER. Nothing is verified. */
Usec token_expiry(const char *token);
