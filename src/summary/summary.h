/* summary.h: what the history says of a period. reapd-json(7) has the result's fields. */
#pragma once

#include "store/history.h"

typedef struct SummaryScope {
    Usec since, until;
    const char *cluster, *namespace;                                            /* NULL is all */
    bool (*admits)(void *userdata, const char *cluster, const char *namespace); /* optional */
    void *userdata;
} SummaryScope;

int summary_make(Store *store, const SummaryScope *scope, json_object **ret);
char *summary_sentence(json_object *counts); /* "3 workloads stopped, 2 brought back, ..." */
