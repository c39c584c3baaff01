/* base64.h: text to base64, and back. */
#pragma once

char *base64_encode(const char *text);
/* Takes either alphabet, with or without padding and white space. NULL unless it decodes to text. */
char *base64_decode(const char *text);
