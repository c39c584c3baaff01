/* What is read anew before a write: its CrashLoopPolicy or Prometheus, and then the cluster. */
#include "remedies/remedy.h"

#define LOOKUP_WAIT (200 * MSEC)

/* The write of an earlier process can be sent again only once this one has made the guards' lookups. */
static bool awaits_lookups(const Action *action, const View *fresh) {
    const Record *record = action->record;
    const Object *object = view_find(fresh, record->kind, record->namespace, record->name);
    Reads reads = { 0 };
    if (action->uncertain && !action->ordered && action->actions->automatic && action_concerns(action, object))
        judge_object(remedies_of(action)->judge, object,
                     (JudgeOptions){ .fresh = fresh, .quota_paid = true, .reads = &reads });
    return reads.awaited;
}

static void on_read(void *userdata, const View *fresh, const char *error) {
    Action *action = userdata;
    Fetch *fetch = MOVE(remedy_of(action)->fetch);
    CLEANUP_FREE char *why =
        error ? xasprintf("cannot read it anew: %s", error) : cluster_mismatch(cluster_of(action), fresh);

    action->reads++;
    /* A missing permission would otherwise stop this action for ever in silence. */
    if (why && !action->ordered && !action->record->id)
        action_report_withheld(action, error ? GUARD_STALE_VIEW : GUARD_WRONG_CLUSTER, why);
    if (error && power_on_without_server(action))
        action_plan(action, fresh, NULL);
    else if (why)
        action_give_up(action, ENDING_FAILED, why);
    else if (awaits_lookups(action, fresh))
        action_read_after(action, LOOKUP_WAIT);
    else
        action_plan(action, fresh,
                    view_find(fresh, action->record->kind, action->record->namespace, action->record->name));
    fetch_free(fetch);
}

static void read_cluster(void *userdata) {
    Action *action = userdata;
    const Record *record = action->record;
    remedy_of(action)->query = NULL;
    action->blocked = false;

    bool wait = false;
    const View *shared = shared_read(action, &wait);
    if (wait)
        action_block(action, read_cluster);
    else if (shared)
        on_read(action, shared, NULL);
    if (wait || shared)
        return;

    remedy_of(action)->fetch = fetch_new(cluster_of(action)->client, on_read, action);
    fetch_get(remedy_of(action)->fetch, record->kind, record->namespace, record->name);
    fetch_namespaces(remedy_of(action)->fetch, action);
    if (action->step->read) {
        action->step->read(action, remedy_of(action)->fetch);
    } else if (action_does(record->action, TAKES_NODE_AWAY)) {
        /* The guards count all nodes, and a watch that has stalled would hide a mass failure. */
        fetch_list(remedy_of(action)->fetch, KIND_NODE, NULL, NULL, NULL);
        fetch_pods_on(remedy_of(action)->fetch, cluster_of(action), record->name);
    }
}

static void on_policy_read(void *userdata, const KubeReply *reply) {
    Action *action = userdata;
    PolicySource *source = cluster_of(action)->policy_source;
    CLEANUP_JSON json_object *policy = NULL;
    remedy_of(action)->side_read = NULL;

    bool read = reply->gone || (!reply->error && json_parse(reply->body, reply->size, &policy, NULL) >= 0);
    if (!source || (read && source->correct(source, action->record->detail.policy_uid, policy) >= 0))
        read_cluster(action);
    else
        on_read(action, NULL, or_else(reply->error, "its CrashLoopPolicy could not be decoded"));
}

/* Deleting a CrashLoopPolicy is how its users stop it, so that must not wait for a watch. */
static void read_policy(Action *action) {
    CLEANUP_FREE char *name = text_url_encode(action->record->policy);
    CLEANUP_FREE char *path = xasprintf(POLICY_COLLECTION "/%s", name);
    const KubeRequest request = { .path = path, .done = on_policy_read, .userdata = action };
    remedy_of(action)->side_read = kube_request(cluster_of(action)->client, &request);
}

void read_anew(Action *action) {
    /* Each further try would only wait for its timeout. */
    if (remedy_of(action)->without_server) {
        action_plan(action, cluster_of(action)->view, NULL);
        return;
    }
    /* To settle a write, it is enough to read its object. */
    if (action->record->detail.policy_uid && cluster_of(action)->policy_source && !action->uncertain) {
        read_policy(action);
        return;
    }
    /* Prometheus comes first, so that a slow answer does not age what the API server says. */
    if (action->record->action == ACTION_DELETE_NODE)
        remedy_of(action)->query =
            witness_ask(remedies_of(action)->judge->witness, action->record->policy, read_cluster, action);
    if (!remedy_of(action)->query)
        read_cluster(action);
}
