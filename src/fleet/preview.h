/* preview.h: what the live rules of a configuration would do if it were taken up now. It lists the clusters anew, and
 * writes neither to them nor to the database. */
#pragma once

#include "fleet/fleet.h"

typedef struct Preview Preview;

/* Takes CONFIG over. RUNNING lends its pauses, limits and memory, and may be NULL. So may CLUSTER, for all. */
int preview_new(Config *config, const Fleet *running, const char *cluster, Preview **ret, char **error);
void preview_free(void *pointer);
bool preview_is_ready(void *userdata); /* takes the Preview, and fits loop_run_until */
/* Sets the arrays "at_once" and "later" of actions, and "unread" of sentences. */
void preview_describe(Preview *preview, json_object *answer);
