/* tracker.h: what only time shows about one cluster. What must outlive a restart is kept in the store. */
#pragma once

#include "track/node.h"
#include "track/workload.h"
#include "view/view.h"

typedef struct Tracker Tracker;

/* Loads what was saved. VIEW is the cluster's own. */
int tracker_new(Store *store, const char *cluster, const View *view, Tracker **ret);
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

/* Both need a view that is current. The first returns when to call it again, and fills in seen->signs. */
Usec tracker_observe_workload(Tracker *tracker, Observation *seen);
void tracker_observe_node(Tracker *tracker, const Node *node, Usec now);

const WorkloadMemory *tracker_workload(const Tracker *tracker, Uid uid); /* NULL if never observed */
const Set *tracker_failing(const Tracker *tracker);                      /* of WorkloadMemory */
const Set *tracker_workloads(const Tracker *tracker);                    /* of WorkloadMemory */
void tracker_begin_hold(Tracker *tracker, const Record *hold);
void tracker_end_hold(Tracker *tracker, const Record *restore, Usec now);

/* LIMIT is MaxUnhealthy as a count. Needs a current view of the nodes. */
Census tracker_take_census(Tracker *tracker, size_t limit, Usec now);
/* The same for nodes that were read anew; remembers nothing. */
Census tracker_count_nodes(const Tracker *tracker, const View *source, size_t limit, Usec now);
