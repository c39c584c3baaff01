/* Keeps a workload's annotations true: a hold gets them back if they were wiped, and a workload that runs loses them.
 * That changes no state and can be repeated, so it has no record. */
#include "base/log.h"
#include "remedies/remedy.h"

/* False if it has what it should. *RET is NULL to take them off. */
static bool needs_change(const Cluster *cluster, const Workload *workload, const Marks **ret) {
    const WorkloadMemory *memory = tracker_workload(cluster->tracker, workload->object.uid);
    bool held = workload_is_held(workload, memory);
    *ret = workload->stopped || held ? workload_marks(workload, memory) : NULL;
    return *ret != workload->marks && !(memory && memory->written_over) && (!*ret || held);
}

bool annotations_are_paused(const Cluster *cluster, const Object *object) {
    const PauseScope scope = { cluster->name, object->namespace, object->kind, object->name };
    return pauses_find(cluster->pauses, &scope, cluster_wall(cluster));
}

/* Those of crashloop-operator are reapd's business only where one of its rules has taken over. */
static bool may_change(const Cluster *cluster, const Object *object, const Marks *marks) {
    const Object *namespace = view_find(cluster->view, KIND_NAMESPACE, NULL, object->namespace);
    Usec now = cluster_now(cluster);
    if (object_opts_out(object, now) || object->deleted || !namespace || object_opts_out(namespace, now) ||
        !cluster_leads(cluster))
        return false;
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP && !cluster_dry_run(cluster, *policy) &&
            ((*policy)->crash_loop.targets & BIT(object->kind)) &&
            (marks->intent || judge_covers(cluster, *policy, object)))
            return true;
    return false;
}

static bool may_send(void *userdata) {
    const Action *action = userdata;
    const Record *record = action->record;
    const Object *object = view_find(cluster_of(action)->view, record->kind, record->namespace, record->name);
    return object && cluster_leads(cluster_of(action)) && !annotations_are_paused(cluster_of(action), object);
}

static void on_reply(void *userdata, const KubeReply *reply) {
    Action *action = userdata;
    CLEANUP_FREE char *object = record_object(action->record);
    action->call = NULL;
    if (!reply->error)
        log_about(LOG_INFO, cluster_of(action)->name, "%s %s", action->record->message, object);
    else if (reply->sent && reply->status != 409 && !reply->gone)
        log_about(LOG_WARNING, cluster_of(action)->name, "cannot update the annotations of %s: %s", object,
                  reply->error);
    action_free(action);
}

static void send_patch(Action *action) {
    action_request(action, may_send, on_reply);
}

bool annotations_are_wrong(const Cluster *cluster, const Workload *workload) {
    const Marks *marks = NULL;
    return needs_change(cluster, workload, &marks) &&
           may_change(cluster, &workload->object, marks ? marks : workload->marks);
}

void annotations_correct(Remedies *remedies, const Workload *workload) {
    static const Step step = { "annotate", .send = send_patch };
    const Object *object = &workload->object;
    const Marks *marks = NULL;
    needs_change(remedies->cluster, workload, &marks);
    Action *action = remedy_new(remedies, record_about(object, ACTION_CHANGED, RESULT_UNKNOWN), &step);
    action->record->message =
        xstrdup(marks ? "put the annotations of its hold back on" : "took the annotations of a hold that is over off");
    patch_marks(write_patch(action, object), marks);
    /* Without a UID, the agenda does not count this write as an action on the workload. */
    free(MOVE(action->record->uid));
    action_send_unrecorded(action);
}
