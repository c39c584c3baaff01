/* tally.h: the originals' counters that no record stands behind. */
#pragma once

#include "act/agenda.h"

/* As in terminating-pod-reaper, each evaluation counts, not each pod. */
void tally_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict);
void tally_failure(const Cluster *cluster, const Record *record); /* not for an object that was gone anyway */
