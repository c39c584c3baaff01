/* tracker.h: what only time shows about one cluster. What must outlive a restart is kept in the store. */
#pragma once

#include "track/node.h"
#include "track/quota.h"
#include "track/sickness.h"
#include "track/workload.h"
#include "view/view.h"

typedef struct Tracker Tracker;

/* Loads what was saved. CLUSTER, VIEW and QUOTAS must outlive it. */
int tracker_new(Store *store, const char *cluster, const View *view, Quotas *quotas, Tracker **ret);
void tracker_free(Tracker *tracker);
void tracker_set_signs(Tracker *tracker, FailureSigns signs); /* takes the lists over */

/* For every change of the view. */
void tracker_note(Tracker *tracker, const Object *before, const Object *after, Usec now);
/* Time that was not watched does not count towards emptiness. */
void tracker_note_gap(Tracker *tracker);

/* Whether the view would show an object of that kind and namespace, if it existed. */
typedef bool (*TrackerSees)(void *userdata, Kind kind, const char *namespace);
/* Forgets a workload that is gone; a hold on it ends with a record. */
void tracker_forget_workload(Tracker *tracker, Uid uid, TrackerSees sees, HistorySink sink, void *userdata);
/* The same for everything, and drops what has grown too old to matter. */
void tracker_sweep(Tracker *tracker, Usec now, TrackerSees sees, HistorySink sink, void *userdata);

/* SOURCE is the cluster's view, or one that was read anew. No call changes the memory. */
void tracker_replicas(const Tracker *tracker, const View *source, const Workload *workload, Usec now, Replicas *ret);
NodeMemory tracker_node(const Tracker *tracker, const Node *node, Usec now);
LeaseMemory tracker_lease(const Tracker *tracker, const Lease *lease, Usec now);
/* Its part in the control plane: by its labels, by what it runs, and by what it ran before it failed. Of Role. */
Mask tracker_node_roles(const Tracker *tracker, const View *source, const Node *node);
/* For each Role, without NODE and those named LEAVING. */
void tracker_count_control_plane(const Tracker *tracker, const View *source, const Node *node, char *const *leaving,
                                 Members ret[ROLE_COUNT]);
char **tracker_control_plane(const Tracker *tracker); /* the names of its nodes, as they were last seen */
/* The data that its pods kept on it, although they may have been evicted since; or NULL. */
const char *tracker_node_data(const Tracker *tracker, const Node *node);

/* Both need a view that is current. The first returns when to call it again, and fills in seen->signs. */
Usec tracker_observe_workload(Tracker *tracker, Observation *seen);
void tracker_observe_node(Tracker *tracker, const Node *node, Usec now);
/* The record `failing` or `recovered`, if that is news; else NULL. */
Record *tracker_node_history(Tracker *tracker, const Node *node, Sickness sickness, Usec now);

const WorkloadMemory *tracker_workload(const Tracker *tracker, Uid uid); /* NULL if never observed */
const Set *tracker_failing(const Tracker *tracker);                      /* of WorkloadMemory */
const Set *tracker_workloads(const Tracker *tracker);                    /* of WorkloadMemory */
void tracker_begin_hold(Tracker *tracker, const Record *hold);
void tracker_note_retry(Tracker *tracker, const Record *record);          /* a retry, or the stop that ends one */
void tracker_end_hold(Tracker *tracker, const Record *restore, Usec now); /* or a release */

/* MaxUnhealthy. */
typedef struct UnhealthyLimit {
    size_t value;
    bool percent;
} UnhealthyLimit;

/* Needs a current view of the nodes. */
NodeCounts tracker_observe_nodes(Tracker *tracker, UnhealthyLimit limit, Usec now);
/* The same for nodes that were read anew; remembers nothing. */
NodeCounts tracker_count_nodes(const Tracker *tracker, const View *source, UnhealthyLimit limit, Usec now);
/* That node counts as down for a day. It is kept among the quotas, which a standby shares. */
void note_node_removal(Quotas *quotas, const char *node, bool worker, Usec now);
