#include "track/tracker_private.h"

int tracker_new(Store *store, const char *cluster, const View *view, Quotas *quotas, Tracker **ret) {
    Tracker *tracker = NEW(Tracker);
    *tracker = (Tracker){ .store = store, .cluster = cluster, .view = view, .quotas = quotas };

    int r = tracker_load_workloads(tracker);
    if (r >= 0)
        r = tracker_load_pods(tracker);
    if (r >= 0)
        r = tracker_load_mass_failure(tracker);
    if (r >= 0)
        r = tracker_load_nodes(tracker);
    if (r >= 0)
        r = tracker_load_node_troubles(tracker);
    if (r < 0) {
        tracker_free(tracker);
        return r;
    }
    *ret = tracker;
    return 0;
}

void tracker_free(Tracker *tracker) {
    if (!tracker)
        return;
    tracker_close_workloads(tracker);
    tracker_set_signs(tracker, (FailureSigns){ 0 });
    memories_done(&tracker->pods);
    memories_done(&tracker->nodes);
    memories_done(&tracker->leases);
    memories_done(&tracker->contents);
    memories_done(&tracker->node_troubles);
    free(tracker);
}

void tracker_set_signs(Tracker *tracker, FailureSigns signs) {
    strv_free(tracker->signs.wait_reasons);
    strv_free(tracker->signs.exit_reasons);
    tracker->signs = signs;
}

void tracker_note(Tracker *tracker, const Object *before, const Object *after, Usec now) {
    Kind kind = (after ? after : before)->kind;
    if (kind == KIND_NODE || kind == KIND_LEASE)
        tracker_note_node(tracker, before, after, now);
    if (kind == KIND_JOB && !after)
        tracker_note_job(tracker, as_job(before));
    if (kind != KIND_POD)
        return;
    tracker_note_pod(tracker, as_pod(before), as_pod(after), now);
    if (after && (!before || as_pod(before)->node != as_pod(after)->node))
        tracker_note_use(tracker, as_pod(after), now);
    if (before && (!after || as_pod(after)->finished))
        tracker_note_use(tracker, as_pod(before), now);
}

void tracker_sweep(Tracker *tracker, Usec now, TrackerSees sees, HistorySink sink, void *userdata) {
    if (sees(userdata, KIND_POD, NULL))
        tracker_sweep_pods(tracker, now);
    if (sees(userdata, KIND_NODE, NULL)) {
        tracker_sweep_nodes(tracker, now);
        tracker_sweep_node_troubles(tracker);
    }

    const WorkloadMemory *memory;
    SET_FOREACH(memory, &tracker->workloads.items)
        if (!view_get(tracker->view, memory->kind, memory->uid))
            tracker_forget_workload(tracker, memory->uid, sees, sink, userdata);
}
