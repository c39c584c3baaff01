/* draft.h: a configuration while it is being read, with the place where each part of it was written. */
#pragma once

#include "base/set.h"
#include "config/settings.h"

typedef struct Section {
    char *title; /* CrashLoop web */
    SectionType type;
    char *place;         /* FILE:LINE of its first header */
    json_object *places; /* the same for the last value of each key */
    bool faulty;         /* one of its lines was refused */
    Fields fields;
} Section;

typedef struct Draft {
    Set by_title;
    Section **sections;
    size_t n_sections;
    char **warnings;
    bool collects; /* errors, instead of ending at the first */
    char **errors;
    const char *extra, *extra_name; /* as for config_check */
} Draft;

/* Finds or adds it. NAME is NULL for [Daemon]. */
Section *draft_section(Draft *draft, SectionType type, const char *name, const char *place);
/* Where KEY was set, or else where the section starts. */
const char *section_place(const Section *section, const char *key);
void draft_warn(Draft *draft, const char *place, const char *format, ...) PRINTF(3, 4);
/* Returns RESULT, or 0 if the draft has collected its error and reading is to go on. */
int draft_collect(Draft *draft, int result, char **error);
void draft_done(Draft *draft);

/* read.c: the file at the absolute PATH and its drop-ins. LENIENT is as for config_load_daemon. */
int draft_read(Draft *draft, const char *path, bool lenient, char **error);
/* directory.c. list_files gives the paths of those that match PATTERN and are not passed over, in name order. */
int list_files(const char *path, const char *pattern, char ***ret, char **error);
int draft_add_clusters(Draft *draft, const char *directory, char **error);
char *cluster_file(const char *directory, const char *name); /* where the kubeconfig of a new cluster goes */
/* review.c: what no single line shows. */
int draft_review(Draft *draft, char **error);
/* overlap.c: warns of each rule that a stricter one leaves nothing to decide. */
void draft_review_overlaps(Draft *draft);
