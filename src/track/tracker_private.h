/* tracker_private.h: shared by the tracker's files, one for each kind of memory. */
#pragma once

#include "base/text.h"
#include "track/memories.h"
#include "track/tracker.h"

typedef struct MassFailure {
    size_t peak; /* the most nodes that were newly unhealthy at once */
    Usec quiet_until;
    size_t outage_peak; /* the most that were unhealthy, the last time that too many were */
    Usec outage_end;    /* NEVER while they are */
} MassFailure;

struct Tracker {
    Store *store;
    const char *cluster;
    const View *view;
    Quotas *quotas;
    FailureSigns signs;
    MassFailure mass_failure;

    Memories pods, nodes, leases, contents, node_troubles, workloads;
    Set failing, unsaved; /* parts of workloads */
    StoreJob save;
    bool changed_since_write;
};

int tracker_load_pods(Tracker *tracker);
PodMemory tracker_pod(const Tracker *tracker, const Pod *before, const Pod *pod, Usec now); /* remembers nothing */
void tracker_note_pod(Tracker *tracker, const Pod *before, const Pod *after, Usec now);
void tracker_sweep_pods(Tracker *tracker, Usec now);

int tracker_load_mass_failure(Tracker *tracker);

int tracker_load_nodes(Tracker *tracker);
void tracker_note_node(Tracker *tracker, const Object *before, const Object *after, Usec now); /* or its Lease */
void tracker_note_use(Tracker *tracker, const Pod *pod, Usec now);
void tracker_sweep_nodes(Tracker *tracker, Usec now);

int tracker_load_node_troubles(Tracker *tracker);
void tracker_sweep_node_troubles(Tracker *tracker);

void tracker_note_job(Tracker *tracker, const Job *gone);
int tracker_load_workloads(Tracker *tracker);
void tracker_close_workloads(Tracker *tracker);
