/* value.h: the types of setting, each between its text and its field. */
#pragma once

#include "config/config.h"

typedef struct Setting Setting;

typedef struct ValueType {
    /* Replaces FIELD only on success. An error that starts with the quoted value reads on from "Key=". */
    int (*parse)(const Setting *setting, const char *text, void *field, char **error);
    char *(*format)(const Setting *setting, const void *field);
    void (*clear)(void *field); /* NULL if the field owns nothing */
} ValueType;

/* Checks one string, or one entry of a list. */
typedef int Form(const char *text, char **error);

/* What makes a rule stricter, for the warning about a rule that never decides. */
typedef enum Strictness {
    STRICT_USUAL,   /* a lower number, a longer list, or a filter that takes more */
    STRICT_INVERSE, /* a higher number, a shorter list, or a filter that excludes less */
    STRICT_NEVER,   /* it does not change which objects are due */
} Strictness;

struct Setting {
    Mask sections; /* of SectionType */
    const char *key;
    const ValueType *type;
    size_t offset;
    const char *preset;                  /* NULL leaves the field zero */
    Form *form;                          /* strings and lists */
    int64_t min, max;                    /* counts and durations; a max of 0 is none */
    const char *(*name)(unsigned value); /* choices and masks: NULL for a value that has none */
    Mask choices;                        /* the values that may be chosen; 0 is all that have a name */
    Strictness strictness;
    bool not_empty;
    bool secret;
};

extern const ValueType value_bool;     /* bool */
extern const ValueType value_count;    /* int64_t */
extern const ValueType value_duration; /* Usec */
extern const ValueType value_delay;    /* Usec; empty or "off" is NEVER */
extern const ValueType value_rate;     /* Rate */
extern const ValueType value_share;    /* Share */
extern const ValueType value_choice;   /* an enum or int */
extern const ValueType value_mask;     /* Mask */
extern const ValueType value_guards;   /* Mask of Guard */
extern const ValueType value_string;   /* char * */
extern const ValueType value_path;     /* char *, which a file's reader makes absolute */
extern const ValueType value_program;  /* the same if it holds a slash */
extern const ValueType value_list;     /* char ** */
extern const ValueType value_selector; /* Selector * */
extern const ValueType value_regex;    /* Regex * */
