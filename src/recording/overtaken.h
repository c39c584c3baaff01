/* overtaken.h: a recording that was made while reapd was live shows its actions, and each of them ends the evidence
 * about one object. The replay gives its last verdict on that object just before. */
#pragma once

#include "cluster/cluster.h"
#include "recording/tape.h"

typedef struct Overtaken {
    size_t stopped; /* workloads that reapd stopped */
    size_t removed; /* pods and nodes that someone removed or fenced while a rule still waited */
} Overtaken;

/* Call it before EVENT, which is about an object of KIND, reaches the view. */
void overtaken_note(Overtaken *counts, Cluster *cluster, Kind kind, const TapeEvent *event);
void overtaken_warn(const Overtaken *counts);
