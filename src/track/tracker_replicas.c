/* Finds the pods that count towards a workload. */
#include "track/tracker_private.h"
#include "track/workload_private.h"

typedef struct Search {
    const Tracker *tracker;
    const View *source;
    const Workload *workload;
    Usec now;
    Replicas *replicas;
} Search;

static bool may_serve_on(const Search *search, const Pod *pod, const Node *unreachable) {
    NodeMemory memory = tracker_node(search->tracker, unreachable, search->now);
    return !pod_trouble(pod) && !node_is_off(unreachable, &memory);
}

/* Names break a tie, so that the order of a list does not: a CronJob puts the scheduled time in them. */
static bool is_newer(const Object *a, const Object *b) {
    return a->created != b->created ? a->created > b->created : strcmp(a->name, b->name) > 0;
}

static bool has_failed(const Pod *pod) {
    CONTAINER_FOREACH(container, pod)
        if (container->now.exit_code != 0)
            return true;
    return false;
}

static void gather_pods(const Search *search, Uid owner, bool current) {
    const Tracker *tracker = search->tracker;
    Replicas *replicas = search->replicas;

    for (const Object *child = view_children(search->source, owner); child; child = LIST_NEXT(child, siblings)) {
        const Pod *pod = as_pod(child);
        if (!pod || view_workload_of(search->source, child) != search->workload)
            continue;
        const Node *node = as_node(view_find(tracker->view, KIND_NODE, NULL, pod->node));
        replicas->damaged |= child->damaged || (node && node->object.damaged);
        if (kind_is(search->workload->object.kind, SCALED)) {
            replicas->have_claims |= pod_extras(pod)->claims != NULL;
            if ((pod->ephemeral_claim || pod->ephemeral_csi) && !child->deleted)
                replicas->with_ephemeral_data = pod;
        } else if (pod->finished && has_failed(pod) &&
                   (!replicas->failed_pod || is_newer(child, &replicas->failed_pod->object)))
            replicas->failed_pod = pod;
        if (!pod_is_active(pod) || (node && node->ready == READY_UNKNOWN)) {
            replicas->left_out++;
            if (pod_is_active(pod) && current && may_serve_on(search, pod, node))
                replicas->cut_off = first_by_name(replicas->cut_off, pod);
            continue;
        }
        const Pod *known =
            search->source == tracker->view ? pod : as_pod(view_get(tracker->view, KIND_POD, child->uid));
        *APPEND(replicas->items, replicas->count) = (Replica){
            .pod = pod,
            .memory = tracker_pod(tracker, known, pod, search->now),
            .current = current,
        };
    }
}

/* A sidecar that fails does not keep a Job from finishing. */
static bool does_its_work(const Pod *pod) {
    CONTAINER_FOREACH(container, pod)
        if (!container->init && container->now.state != RUN_RUNNING)
            return false;
    return pod_detail(pod)->n_containers > 0;
}

static bool is_stuck(const View *source, const Job *job, Usec now) {
    bool stuck = false;
    for (const Object *child = view_children(source, job->object.uid); child; child = LIST_NEXT(child, siblings)) {
        const Pod *pod = as_pod(child);
        if (!pod || !pod_is_active(pod))
            continue;
        if (!pod_detail(pod) || (!pod_trouble(pod) && !pod_detail(pod)->unscheduled) || does_its_work(pod) ||
            object_opts_out(child, now))
            return false;
        stuck = true;
    }
    return stuck && !job->finished && !job->object.deleted;
}

static int compare_replicas(const void *a, const void *b) {
    return strcmp(((const Replica *)a)->pod->object.name, ((const Replica *)b)->pod->object.name);
}

void tracker_replicas(const Tracker *tracker, const View *source, const Workload *workload, Usec now, Replicas *ret) {
    *ret = (Replicas){ 0 };
    const Search search = { tracker, source, workload, now, ret };
    const WorkloadMemory *memory = tracker_workload(tracker, workload->object.uid);
    const Object *first = ret->children = view_children(source, workload->object.uid);

    for (const Object *child = first; child; child = LIST_NEXT(child, siblings))
        if (as_job(child) && (!ret->newest_job || is_newer(child, &ret->newest_job->object)))
            ret->newest_job = as_job(child);
    ret->damaged = ret->newest_job && ret->newest_job->object.damaged;

    gather_pods(&search, workload->object.uid, true);
    for (const Object *child = first; child; child = LIST_NEXT(child, siblings))
        if (as_job(child) && job_predates_restore(child, memory))
            ret->stuck_job = is_stuck(source, as_job(child), now) ? as_job(child) : ret->stuck_job;
        else if (kind_is(child->kind, INTERMEDIATE))
            gather_pods(&search, child->uid, !as_job(child) || as_job(child) == ret->newest_job);

    /* A verdict must not depend on the order in which pods arrived. */
    if (ret->count > 1)
        qsort(ret->items, ret->count, sizeof *ret->items, compare_replicas);
}
