/* tracker_private.h: shared by the tracker's files, one for each kind of memory. */
#pragma once

#include "base/text.h"
#include "store/notes.h"
#include "track/tracker.h"

struct Tracker {
    Store *store;
    char *cluster;
    const View *view;
    const Quotas *quotas;
    FailureSigns signs;

    Set pods, nodes, leases, workloads, contents;
    Set failing, unsaved; /* parts of workloads */
    StoreJob save;
    bool changed_since_write;

    size_t mass_failure_peak; /* the most nodes that were newly unhealthy at once */
    Usec quiet_until;
    size_t outage_peak; /* the most that were unhealthy, the last time that too many were */
    Usec outage_end;    /* NEVER while they are */
};

int tracker_load_pods(Tracker *tracker);
PodMemory tracker_pod(const Tracker *tracker, const Pod *before, const Pod *pod, Usec now); /* remembers nothing */
void tracker_note_pod(Tracker *tracker, const Pod *before, const Pod *after, Usec now);
void tracker_sweep_pods(Tracker *tracker, Usec now, TrackerSees sees, void *userdata);

int tracker_load_census(Tracker *tracker);

void tracker_note_node(Tracker *tracker, const Node *before, const Node *after, Usec now);
void tracker_note_tenant(Tracker *tracker, const Pod *pod, Usec now);

int tracker_load_contents(Tracker *tracker);
void tracker_observe_contents(Tracker *tracker, const Node *node, Usec now);
void tracker_sweep_contents(Tracker *tracker);
void tracker_close_contents(Tracker *tracker);

void tracker_note_lease(Tracker *tracker, const Lease *before, const Lease *after, Usec now);

int tracker_load_workloads(Tracker *tracker);
void tracker_close_workloads(Tracker *tracker);
