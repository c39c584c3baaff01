/* live_actions.h: a recording that was made while reapd was live shows its actions, and each of them ends the evidence
 * about one object. The replay gives its last verdict on that object just before. */
#pragma once

#include "cluster/cluster.h"
#include "recording/file.h"

typedef struct LiveActions {
    size_t stopped; /* workloads that reapd stopped */
    size_t removed; /* pods and nodes that someone removed or fenced while a rule still waited */
} LiveActions;

/* Call it before EVENT, which is about an object of KIND, reaches the view. */
void live_actions_note(LiveActions *counts, Cluster *cluster, Kind kind, const RecordingEvent *event);
void live_actions_warn(const LiveActions *counts);
