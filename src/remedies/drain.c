/* One pass of a drain: each pod is put to the Eviction API, which refuses what a PodDisruptionBudget does not allow.
 * The rule asks for further passes. One that budgets keep from evicting anything is recorded only once. */
#include "judge/facts.h"
#include "remedies/remedy.h"
#include "rules/repair.h"

#define PODS_NAMED 5

static void add_eviction(json_object *evictions, const Pod *pod) {
    json_object *eviction = json_append(evictions, json_new_object());
    json_set_string(eviction, "apiVersion", "policy/v1");
    json_set_string(eviction, "kind", "Eviction");
    json_object *metadata = json_set(eviction, "metadata", json_new_object());
    json_set_string(metadata, "namespace", pod->object.namespace);
    json_set_string(metadata, "name", pod->object.name);
    /* A StatefulSet's replacement has the same name. */
    json_object *options = json_set(eviction, "deleteOptions", json_new_object());
    json_set_string(json_set(options, "preconditions", json_new_object()), "uid", format_uid(pod->object.uid).text);
}

static int compare_evictions(const void *a, const void *b) {
    return strcmp(json_text(*(json_object *const *)a), json_text(*(json_object *const *)b));
}

static char *plan(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    json_object *evictions = json_replace(&remedy_of(action)->evictions, json_new_array());
    const Facts facts = gather_facts(cluster_of(action), fresh, object);
    remedy_of(action)->n_asked = 0;
    for (const Pod *pod = view_pods_on(fresh, object->name); pod; pod = LIST_NEXT(pod, neighbours)) {
        CLEANUP_FREE char *obstacle = drain_obstacle(&facts, verdict.policy, pod);
        if (pod_awaits_eviction(pod) && !obstacle)
            add_eviction(evictions, pod);
    }
    json_object_array_sort(evictions, compare_evictions);
    note_intent(action, object);
    return json_length(evictions) ? NULL : xstrdup("no pod is left to evict");
}

static bool is_overdue(const Action *action) {
    const Node *node = as_node(action_object(action));
    return node && node->repair.step == REPAIR_DRAINING &&
           cluster_now(cluster_of(action)) >=
               usec_add(node->repair.since, repair_policy(cluster_of(action), node)->repair.drain_timeout);
}

static char *name_of(json_object *eviction) {
    return xasprintf("%s/%s", json_get_metadata(eviction, "namespace"), json_get_metadata(eviction, "name"));
}

/* The list holds only those that were evicted, and those not yet asked for. */
static void conclude(Action *action) {
    Remedy *remedy = remedy_of(action);
    CLEANUP_STRV char **names = NULL;
    for (size_t i = 0; i < MIN(remedy->n_asked, PODS_NAMED); i++) {
        CLEANUP_FREE char *name = name_of(json_object_array_get_idx(remedy->evictions, i));
        strv_add(&names, name);
    }
    if (remedy->n_asked > PODS_NAMED)
        strv_addf(&names, "and %zu more", remedy->n_asked - PODS_NAMED);
    CLEANUP_FREE char *evicted = strv_join(names, ", ");
    CLEANUP_FREE char *refusal = xstrdup(remedy->setbacks ? *remedy->setbacks : NULL);

    if (names) {
        text_setf(&action->record->message, "%s%s%s", evicted, refusal ? ". It waits for " : "", or_else(refusal, ""));
        action_succeed(action);
    } else if (refusal && is_overdue(action)) {
        action->record->action = ACTION_QUARANTINE;
        text_setf(&action->record->detail.finding, "its drain is blocked by %s", refusal);
        action_set_step(action, &step_quarantine_undrained);
        action_read_in_turn(action);
    } else if (action->error) {
        action_fail(action, action->error);
    } else {
        if (refusal)
            action_report_withheld(action, GUARD_DISRUPTION_BUDGET, refusal);
        action_give_up(action, ENDING_CALLED_OFF, or_else(refusal, "no eviction was sent"));
    }
}

static void evict_next(Action *action);

static void on_reply(void *userdata, const KubeReply *reply) {
    Action *action = userdata;
    Remedy *remedy = remedy_of(action);
    action->call = NULL;
    CLEANUP_FREE char *name = name_of(json_object_array_get_idx(remedy->evictions, remedy->n_asked));
    bool refused = reply->sent && reply->error && !reply->gone && reply->status != 409;
    if (refused)
        strv_addf(&remedy->setbacks, "pod %s: %s", name, reply->error);
    if (refused && reply->status != 429)
        text_setf(&action->error, "cannot evict pod %s: %s", name, reply->error);
    /* An eviction whose answer was lost may have landed, so its record stays. */
    action->sends += reply->sent && !reply->status;
    if (reply->error)
        json_object_array_del_idx(remedy->evictions, remedy->n_asked, 1);
    else
        remedy->n_asked++;
    (reply->sent ? evict_next : conclude)(action);
}

static bool may_send(void *action) {
    return action_may_send(action);
}

static void evict_next(Action *action) {
    json_object *eviction = json_object_array_get_idx(remedy_of(action)->evictions, remedy_of(action)->n_asked);
    if (!eviction) {
        conclude(action);
        return;
    }
    CLEANUP_FREE char *pod =
        kube_path(KIND_POD, json_get_metadata(eviction, "namespace"), json_get_metadata(eviction, "name"));
    CLEANUP_FREE char *path = xasprintf("%s/eviction", pod);
    const KubeRequest request = {
        .method = "POST",
        .path = path,
        .body = eviction,
        .may_send = may_send,
        .takes_429 = true,
        .done = on_reply,
        .userdata = action,
    };
    action->call = kube_request(cluster_of(action)->client, &request);
}

/* After a crash, which pods it had evicted is not known. */
static bool was_interrupted(Action *action, UNUSED const View *fresh, UNUSED const Object *object) {
    bool interrupted = action->uncertain;
    if (interrupted)
        action_end_failed(action, ENDING_CALLED_OFF, "reapd was interrupted, and goes on with the pods that are left");
    return interrupted;
}

static bool is_uncertain(const Action *action) {
    return action->uncertain || action->sends > 0;
}

const Step step_drain = {
    "drain",      BIT(ACTION_DRAIN),  .read = read_for_repair,         .intercept = was_interrupted,
    .plan = plan, .send = evict_next, .may_have_landed = is_uncertain,
};
