/* counters.h: the originals' counters that no record stands behind. */
#pragma once

#include "agenda/agenda.h"

/* As in terminating-pod-reaper, each evaluation counts, not each pod. */
void count_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict);
void count_failure(const Cluster *cluster, const Record *record); /* not for an object that was gone anyway */
