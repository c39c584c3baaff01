/* episodes.h: which dry runs and withheld actions have been recorded already, so that each is recorded once for as
 * long as the trouble lasts, across restarts too. */
#pragma once

#include "store/history.h"
#include "track/tracker.h"

typedef struct Memories Episodes;

/* *RET is to be freed after a failure too. CLUSTER must outlive it. */
int episodes_new(Store *store, const char *cluster, Episodes **ret);
void episodes_free(Episodes *episodes);

/* True the first time in this object's episode. GUARD_NONE stands for the dry run. */
bool episodes_first(Episodes *episodes, const Object *object, ActionType action, Guard guard);
void episodes_end(Episodes *episodes, Uid uid);
void episodes_sweep(Episodes *episodes, const View *view, TrackerSees sees, void *userdata);
