/* value.h: the types of setting, each between its text and its field. */
#pragma once

#include "config/config.h"

/* With the type of its field. */
typedef enum ValueType {
    VALUE_BOOL,     /* bool */
    VALUE_COUNT,    /* int64_t */
    VALUE_DURATION, /* Usec */
    VALUE_DELAY,    /* Usec; empty or "off" is NEVER */
    VALUE_RATE,     /* Rate */
    VALUE_SHARE,    /* Share */
    VALUE_CHOICE,   /* an enum or int */
    VALUE_MASK,     /* Mask */
    VALUE_GUARDS,   /* Mask of Guard */
    VALUE_STRING,   /* char * */
    VALUE_PATH,     /* char *, which a file's reader makes absolute */
    VALUE_PROGRAM,  /* the same if it holds a slash */
    VALUE_LIST,     /* char ** */
    VALUE_COMMAND,  /* char **: a program and its arguments */
    VALUE_SELECTOR, /* Selector * */
    VALUE_REGEX,    /* Regex * */
} ValueType;

/* Checks one string, or one entry of a list. */
typedef int Form(const char *text, char **error);

/* What makes a rule stricter, for the warning about a rule that never decides. */
typedef enum Strictness {
    STRICT_USUAL,   /* a lower number, a longer list, or a filter that takes more */
    STRICT_INVERSE, /* a higher number, a shorter list, or a filter that excludes less */
    STRICT_NEVER,   /* it does not change which objects are due */
} Strictness;

typedef struct Setting {
    Mask sections; /* of SectionType */
    const char *key;
    ValueType type;
    size_t offset;
    const char *preset;                  /* NULL leaves the field zero */
    Form *form;                          /* strings and lists */
    int64_t min, max;                    /* counts and durations; a max of 0 is none */
    const char *(*name)(unsigned value); /* choices and masks: NULL for a value that has none */
    Mask choices;                        /* the values that may be chosen; 0 is all that have a name */
    Mask (*preset_mask)(void);           /* in place of the preset */
    Strictness strictness;
    bool not_empty;
    bool secret;
    bool repeats; /* a string that a file may give several times; a semicolon joins them */
} Setting;

/* Replaces FIELD only on success. An error that starts with the quoted value reads on from "Key=". */
int value_parse(const Setting *setting, const char *text, void *field, char **error);
char *value_format(const Setting *setting, const void *field);
void value_clear(const Setting *setting, void *field);
