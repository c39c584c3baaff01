/* scrub.h: makes what a fence agent printed fit for a record. */
#pragma once

/* The end of OUTPUT as one printable line, without SECRETS or pieces of them. Never NULL. */
char *scrub_output(const char *output, char *const *secrets);
