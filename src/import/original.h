/* original.h: what is known of each original, and the tools with which its settings are carried over. */
#pragma once

#include "config/draft.h"
#include "import/source.h"

/* One of an original's settings, under each name that it has. The names are globs. */
typedef struct Option {
    const char *flag, *variable, *value;
    const char *key; /* the rule's setting that takes it, if that needs no more than CONVERT */
    char *(*convert)(const char *text);
    bool empty_counts;  /* otherwise an empty variable or value is as good as none */
    const char *remark; /* why it is not carried over */
} Option;

typedef struct Conversion Conversion;

typedef struct Original {
    const char *name;
    const Option *options;
    size_t n_options;
    void (*convert)(Conversion *conversion);
} Original;

extern const Original crashloop_operator, terminating_pod_reaper, node_reaper;

extern const Original *const originals[N_ORIGINALS];

/* Fills INPUTS->merged. NAME is that of --from, or NULL. */
int sort_sources(Inputs *inputs, const char *name, char **error);

/* After the first error nothing else has any effect, so the converters need not check each step. */
struct Conversion {
    Draft draft; /* only the keys that have a place are printed */
    char **notes;
    char *error;
    const char *config_path;
    const Config *present; /* what that file holds now; NULL if it cannot be read */
    char *cluster;         /* NULL while no name is known or needed */
    bool has_policies, has_several_originals;

    const Original *original; /* the one at hand */
    const Source *source;
    bool in_doubt; /* some setting of it could not be read */
};

const Option *option_of(const Original *original, const Item *item);
/* What counts for the option that has NAME among its names, or NULL. */
const Item *given(const Conversion *conversion, const char *name);
/* Its text, or FALLBACK. If the file only refers to it, that is noted, and the rule becomes a dry run. */
const char *given_text(Conversion *conversion, const char *name, const char *fallback);

Section *cluster_section(Conversion *conversion);
/* The rule, with every option of the original that has a key. */
Section *rule_section(Conversion *conversion, SectionType type);
/* FROM, which may be NULL, is named in an error. */
void put(Conversion *conversion, Section *section, const char *key, const char *value, const Item *from);
/* Names a file beside the configuration for the secret that is described by WHAT. */
void put_secret_file(Conversion *conversion, Section *section, const char *key, const char *name, const char *what);

void note(Conversion *conversion, const char *format, ...) PRINTF(2, 3);
void refuse(Conversion *conversion, const Item *item, const char *format, ...) PRINTF(3, 4);

/* What both operators have from controller-runtime: leader election, the metrics port and a list of namespaces. */
bool go_true(const char *text);
bool go_false(const char *text);
void convert_manager(Conversion *conversion, bool elects, const char *namespaces, const Item *from);
/* crashloop.c */
void convert_policy(Conversion *conversion, const Manifest *manifest);
/* output.c */
char *conversion_text(Conversion *conversion);
