/* source.h: what was given to one original, in whatever form, as a flat list. */
#pragma once

#include "base/json.h"

#define ITEM_LIMIT 5000 /* of one program */

/* In rising order of precedence. */
typedef enum Origin {
    ORIGIN_VALUES, /* config.dryRun */
    ORIGIN_SET,    /* the same, from helm's --set */
    ORIGIN_FLAG,   /* --dry-run */
    ORIGIN_VARIABLE,
} Origin;

typedef struct Item {
    Origin origin;
    char *name;
    char *value; /* a list is joined with commas; NULL if the file only refers to it */
    char *place;
} Item;

typedef struct Source {
    char *place;
    char *hint;      /* an image, chart or program, whose name may tell the original */
    char *namespace; /* where it ran, if known */
    bool is_container, is_chart;
    char **unread; /* files and objects that hold more of its settings */
    Item *items;
    size_t n_items;
} Source;

typedef struct Manifest {
    char *place;
    json_object *object;
} Manifest;

enum {
    CRASHLOOP_OPERATOR,
    TERMINATING_POD_REAPER,
    NODE_REAPER,
    N_ORIGINALS
};

/* All that the files hold. */
typedef struct Inputs {
    Source **sources;
    Manifest *policies;
    size_t n_sources, n_policies;
    Source merged[N_ORIGINALS]; /* the sources of each original */
    char **other_kinds;         /* of objects that hold no settings */
} Inputs;

Source *inputs_add_source(Inputs *inputs, const char *place);
void inputs_done(Inputs *inputs);

void source_add(Source *source, Origin origin, const char *name, const char *value, const char *place);
/* A command line after the program's name, as Go reads it. */
int source_add_flags(Source *source, char *const *words, const char *place, char **error);
/* Whether VALUE holds a variable that the file does not expand. */
bool refers_elsewhere(const char *value);
void source_merge(Source *source, const Source *later);

/* shell.c: environment files, export lines, flags and helm commands. */
int read_shell(Inputs *inputs, const char *text, const char *name, char **error);
/* manifest.c: Helm values, workloads and CrashLoopPolicy objects. */
int read_manifests(Inputs *inputs, const char *text, const char *name, char **error);
