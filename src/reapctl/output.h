/* output.h: all that reapctl prints. No control character gets through, so any text may be an argument. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* With JSON set, standard output is kept for print_json, and all other text goes to standard error. */
void output_setup(bool json, size_t widest);
void output_widen(void);   /* nothing is cut or wrapped, even at a terminal */
size_t output_width(void); /* of the terminal; SIZE_MAX if there is none */

/* These end the process: with STATUS, or with a failure if not all could be written. die prints an error first. */
_Noreturn void quit(int status);
_Noreturn void die(int status, const char *format, ...) PRINTF(2, 3);

/* reapctl is short-lived, so most of what it makes is never freed. These tell a leak checker that this is meant. */
void *until_exit(void *pointer); /* returns POINTER */
const char *textf(const char *format, ...) PRINTF(1, 2);

/* Each ends the line. print_line never breaks it, so that a command can be copied; the others wrap at the
 * terminal's edge. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_text(size_t indent, const char *format, ...) PRINTF(2, 3);
void print_heading(const char *format, ...) PRINTF(1, 2); /* after an empty line, unless it is the first */
void print_json(json_object *value);
void print_json_line(json_object *value);
void print_json_item(json_object *value, size_t index); /* of a long array, which the caller closes */

/* To standard error. print_error returns STATUS. */
void print_note(const char *format, ...) PRINTF(1, 2);
int print_error(int status, const char *format, ...) PRINTF(2, 3);
void print_notes(const char *prefix, json_object *lines);

/* Columns that fit the terminal, and are never cut when there is none. The last is for prose: it wraps, or moves below
 * its row, before any other is shortened. Zero is an empty table. The names of the columns are a row like any other. */
typedef struct Table {
    const char *heading; /* optional; printed only if there are rows */
    size_t indent;
    bool whole;     /* the last column gets as many lines as it needs, not just a few */
    size_t *widths; /* optional, one for each column: they only grow, so that rows printed later line up */
    char **cells;
    size_t n_cells, n_columns;
} Table;

/* Copies the cells, of which every row has as many as the first. NULL is shown as "-". */
#define TABLE_ROW(table, ...)                                                                                          \
    table_add((table), (const char *const[]){ __VA_ARGS__ }, ELEMENTSOF(((const char *const[]){ __VA_ARGS__ })))
void table_add(Table *table, const char *const *cells, size_t count);
void table_add_field(Table *table, const char *label, const char *value); /* no row if VALUE is empty */
void table_print(Table *table);                                           /* and takes its rows out */

const char *member_text(json_object *object, const char *key); /* a string or number; NULL if absent */
/* A new object from keys and values in turn. A NULL value is left out. */
#define JSON_STRINGS(...) json_from_pairs((const char *const[]){ __VA_ARGS__, NULL })
json_object *json_from_pairs(const char *const *pairs);

/* Times, in this host's time zone. */
TimeText format_local(Usec time);      /* as short as is clear: 03:20, Dec 24 03:20, 2025-12-24 03:20 */
TimeText format_local_full(Usec time); /* 2026-12-24 03:20:07 CET */
TimeText format_relative(Usec time);   /* in 5m, 2h ago */
const char *format_both(Usec time);    /* 2026-12-24 03:20:07 CET (2h ago) */

/* A duration before NOW, RFC 3339, a date with or without a time, the last such time of day, today or yesterday. */
int when_parse(const char *text, Usec now, Usec *ret);
int when_parse_ahead(const char *text, Usec now, Usec *ret); /* a duration after NOW, and the next such time of day */

/* For text that is printable already. */
size_t text_width(const char *text);
size_t text_fit(const char *text, size_t width); /* the bytes that fit; at least one character */
char **text_wrap(const char *text, size_t width);
