/* exchange.h: waits until this host's pauses and those that a cluster keeps for its other hosts are the same. */
#pragma once

#include "control/call.h"

/* FAILURES has a line for each cluster where that did not work, and is NULL if there is none. */
typedef void (*Exchanged)(Call *call, char *const *failures);

/* CLUSTER is a name, or NULL for all. Without LeaderElect, NEXT runs at once. */
void call_exchange_pauses(Call *call, const char *cluster, Exchanged next);
