/* How a remedy begins, and what the state machine asks of the cluster and its rules. */
#include "cluster/names.h"
#include "remedies/remedy.h"

/* A record of release 0.1 names no step. */
const Step *step_for(const Record *record) {
    static const Step *const steps[] = {
#define STEP(name) &(name),
#include "remedies/steps.def"
#undef STEP
    };
    ARRAY_FOREACH(each, steps, ELEMENTSOF(steps)) {
        const Step *step = *each;
        bool begins = (step->actions & BIT(record->action)) && (!step->kind || step->kind == record->kind) &&
                      (!step->reason || streq(step->reason, record->reason));
        if (record->detail.step ? streq(record->detail.step, step->name) : begins)
            return step;
    }
    return NULL;
}

void remedy_verdict(Remedies *remedies, const Object *object, const Verdict *verdict) {
    Record *record = record_of_verdict(remedies->cluster, object, verdict, RESULT_UNKNOWN);
    const char *approver = episode_approver(episodes_get(remedies->cluster->episodes, object->uid), verdict->action);
    text_set(&record->actor, or_else(approver, record->actor));
    Action *action = remedy_new(remedies, record, step_for(record));
    action_lock(action);
    remedy_of(action)->made_at = clock_boot();
    remedy_of(action)->quota_use = limit_spend(remedies->cluster, object, verdict);
    if (action->step->begin)
        action->step->begin(action, object);
    else
        action_read_in_turn(action);
}

void remedy_order(Remedies *remedies, const Order *order) {
    bool confirms = order->action == ACTION_CONFIRM_OFF;
    Record *record = record_new(confirms ? ACTION_TAINT : order->action, RESULT_UNKNOWN);
    record->kind = order->kind;
    record->namespace = xstrdup(order->namespace);
    record->name = xstrdup(order->name);
    record->reason = xstrdup(confirms ? "confirmed" : order->reason);
    text_set(&record->actor, order->actor);

    action_order(remedy_new(remedies, record, step_for(record)), order);
    /* Without the daemon, nothing else settles the intents that an earlier process left. */
    if (!remedies->actions.automatic && !order->dry_run)
        actions_resume(&remedies->actions);
}

static char *refusal(Action *action, bool *ret_wait) {
    const Remedies *remedies = remedies_of(action);
    Cluster *cluster = remedies->cluster;
    char *mismatch = cluster_mismatch(cluster, cluster->view);
    if (mismatch || !cluster_leads(cluster))
        return mismatch ? mismatch : xstrdup("this host does not hold the Lease");
    *ret_wait = (remedies->confirms_lead && !remedies->confirms_lead(cluster, action->intent_saved)) ||
                names_are_pending(cluster);
    return NULL;
}

static KubeCall *send_request(Action *action, const KubeRequest *request) {
    return kube_request(cluster_of(action)->client, request);
}

static void outdated(Action *action) {
    remedies_of(action)->outdated(remedies_of(action)->userdata, action);
}

static void ended(Action *action, Ending ending) {
    const Remedies *remedies = remedies_of(action);
    const QuotaUse *quota_use = &remedy_of(action)->quota_use;
    /* As in terminating-pod-reaper a refused force-delete uses its slot: that limit also spares the API server. */
    bool spent = ending == ENDING_DONE || (ending == ENDING_FAILED && action->record->kind == KIND_POD);
    if (quota_use->key && !spent)
        quotas_refund(remedies->cluster->quotas, quota_use->key, quota_use->opened);
    free(MOVE(remedy_of(action)->quota_use.key));
    remedies->ended(remedies->userdata, action, ending);
}

static void cancel(Action *action) {
    Remedy *remedy = remedy_of(action);
    log_capture_free(MOVE(remedy->capture));
    witness_cancel(MOVE(remedy->query));
    level_cancel(MOVE(remedy->power.run));
    strv_free(MOVE(remedy->setbacks));
    json_object_put(MOVE(remedy->evictions));
    child_cancel(MOVE(remedy->command));
    kube_cancel(MOVE(remedy->side_read));
    fetch_free(MOVE(remedy->fetch));
}

static int take_up(void *remedies, const Record *unknown) {
    if (step_for(unknown) && record_is_open(unknown))
        action_take_up(remedy_new(remedies, record_copy(unknown), step_for(unknown)));
    return 0;
}

int remedies_start(Remedies *remedies, bool automatic) {
    static const ActionHooks hooks = { read_anew, refusal, action_is_still_due, send_request, outdated, ended, cancel };
    const Cluster *cluster = remedies->cluster;
    remedies->actions = (Actions){ &hooks,
                                   cluster->name,
                                   cluster->store,
                                   cluster->reporter,
                                   .read_only = cluster->read_only,
                                   .automatic = automatic };
    actions_init(&remedies->actions);
    TAILQ_INIT(&remedies->captures);

    const RecordFilter unknown = { .cluster = cluster->name, .results = BIT(RESULT_UNKNOWN) };
    return store_each_record(cluster->store, &unknown, take_up, remedies);
}

void remedies_done(Remedies *remedies) {
    if (!remedies->actions.hooks)
        return;
    actions_stop(&remedies->actions);
    /* These keep their quota, since their writes may land. */
    const Action *action;
    TAILQ_FOREACH(action, &remedies->actions.all, all)
        free(MOVE(remedy_of(action)->quota_use.key));
    actions_done(&remedies->actions);
    shared_reads_free(remedies);
}
