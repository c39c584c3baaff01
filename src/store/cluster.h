/* cluster.h: all that the database has under one cluster's name, but for its pauses. */
#pragma once

#include "store/store.h"

int store_count_records(Store *store, const char *cluster, int64_t *ret);
/* Both commit at once. What NEW_NAME has already is kept, unless OLD_NAME has a note of the same key. */
int store_rename_cluster(Store *store, const char *old_name, const char *new_name);
int store_forget_cluster(Store *store, const char *name);
