#include "track/tracker_private.h"

int tracker_new(Store *store, const char *cluster, const View *view, const Quotas *quotas, Tracker **ret) {
    Tracker *tracker = NEW(Tracker);
    *tracker = (Tracker){ .store = store, .cluster = xstrdup(cluster), .view = view, .quotas = quotas };

    int r = tracker_load_workloads(tracker);
    if (r >= 0)
        r = tracker_load_pods(tracker);
    if (r >= 0)
        r = tracker_load_census(tracker);
    if (r >= 0)
        r = tracker_load_contents(tracker);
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
    set_done(&tracker->pods, free);
    set_done(&tracker->nodes, free);
    set_done(&tracker->leases, free);
    tracker_close_contents(tracker);
    free(tracker->cluster);
    free(tracker);
}

void tracker_set_signs(Tracker *tracker, FailureSigns signs) {
    strv_free(tracker->signs.wait_reasons);
    strv_free(tracker->signs.exit_reasons);
    tracker->signs = signs;
}

void tracker_note(Tracker *tracker, const Object *before, const Object *after, Usec now) {
    if (as_node(before) || as_node(after))
        tracker_note_node(tracker, as_node(before), as_node(after), now);
    else if (as_lease(before) || as_lease(after))
        tracker_note_lease(tracker, as_lease(before), as_lease(after), now);
    else if (as_pod(before) || as_pod(after)) {
        tracker_note_pod(tracker, as_pod(before), as_pod(after), now);
        if (after && (!before || as_pod(before)->node != as_pod(after)->node))
            tracker_note_tenant(tracker, as_pod(after), now);
        if (before && (!after || as_pod(after)->finished))
            tracker_note_tenant(tracker, as_pod(before), now);
    }
}

void tracker_sweep(Tracker *tracker, Usec now, TrackerSees sees, HistorySink sink, void *userdata) {
    tracker_sweep_pods(tracker, now, sees, userdata);
    if (sees(userdata, KIND_NODE, NULL))
        tracker_sweep_contents(tracker);

    const WorkloadMemory *memory;
    SET_FOREACH(memory, &tracker->workloads)
        if (!view_get(tracker->view, memory->kind, memory->uid))
            tracker_forget_workload(tracker, memory->uid, sees, sink, userdata);
}
