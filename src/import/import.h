/* import.h: the settings of crashloop-operator, terminating-pod-reaper and NodeReaper, as configuration that behaves
 * the same. Nothing that it gives holds a secret. */
#pragma once

#include "config/config.h"

typedef struct ImportRequest {
    char *const *files;      /* "-" is standard input */
    const char *from;        /* the original's name, for files that do not show it; or NULL */
    const char *cluster;     /* or NULL */
    const char *config_path; /* its clusters are used if it can be read, and new files are named beside it */
} ImportRequest;

typedef struct ImportResult {
    char *text;   /* a whole file, with the notes as comments */
    char **notes; /* what was not carried over, what is left to do, and which guards now apply */
} ImportResult;

int import_run(const ImportRequest *request, ImportResult *ret, char **error);
void import_result_done(ImportResult *result);
