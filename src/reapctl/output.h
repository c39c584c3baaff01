/* output.h: all that reapctl prints. No control character gets through, so any text may be an argument. */
#pragma once

#include "base/json.h"

/* With JSON set, standard output is kept for print_json, and all other text goes to standard error. */
void output_setup(bool json);
size_t output_width(void); /* of the terminal; SIZE_MAX if there is none */
void output_limit_width(size_t width);
int output_finish(int status); /* STATUS, or a failure if not all could be written */

/* Each ends the line. print_line never breaks it, so that a command can be copied; the others wrap at the
 * terminal's edge. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_text(size_t indent, const char *format, ...) PRINTF(2, 3);
void print_heading(const char *format, ...) PRINTF(1, 2); /* after an empty line, unless it is the first */
void print_json(json_object *value);
/* An array that is too long to keep: each item with its index, then the count. */
void print_json_item(json_object *value, size_t index);
void print_json_end(size_t count);

/* To standard error. print_error returns STATUS. */
void print_note(const char *format, ...) PRINTF(1, 2);
int print_error(int status, const char *format, ...) PRINTF(2, 3);
void print_warnings(json_object *lines);
/* Reads the answer from standard input. Anything but yes is no. */
bool ask(const char *format, ...) PRINTF(1, 2);

const char *member_text(json_object *object, const char *key); /* a string or number; NULL if absent */

/* For text that is printable already. */
size_t text_width(const char *text);
size_t text_fit(const char *text, size_t width); /* the bytes that fit; at least one character */
char **text_wrap(const char *text, size_t width);
