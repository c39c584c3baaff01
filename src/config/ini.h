/* ini.h: the syntax of a configuration file. It knows no section and no key.
 * A comment starts with # or ; at the start of a line or after a blank, outside quotes. Indentation means nothing,
 * and a backslash at the end of a value continues it. */
#pragma once

#include "base/memory.h"

typedef enum IniType {
    INI_SECTION,     /* name: what stands between the brackets */
    INI_KEY,         /* name and value, without its comment or the quotes around it */
    INI_BAD_SECTION, /* value: the cause, which never quotes the line */
    INI_BAD_LINE,    /* the same */
} IniType;

typedef struct IniEntry {
    IniType type;
    size_t line;
    const char *name, *value;
} IniEntry;

/* Calls HANDLE for each entry, until that returns a negative errno, which is then the result. */
int ini_read(const char *text, int (*handle)(void *userdata, const IniEntry *entry), void *userdata);

#define BLANKS " \t"
#define LIST_SEPARATORS " \t,"
/* SEPARATORS do not count inside quotes. */
int ini_split_list(const char *value, const char *separators, char ***ret, char **error);
char *ini_join_list(char *const *list);
/* VALUE as a file must have it for ini_read to give it back, or NULL if no file can. */
char *ini_quote(const char *value);
