/* shared_pauses.h: merges this host's pauses with those that a cluster keeps. The lists name no cluster, since hosts
 * may call it differently, and what one cluster says never pauses or resumes another. */
#pragma once

#include "cluster/cluster.h"

/* Applies to this host what has changed from AGREED (which may be NULL) to THEIRS. Where both sides changed, the
 * longer pause stands. Returns the list for the cluster to keep, or NULL if THEIRS is right. */
json_object *shared_pauses_merge(Cluster *cluster, json_object *agreed, json_object *theirs);
