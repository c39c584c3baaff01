/* One action: its operation, what it concerns, and what it owns. */
#include "act/action.h"

#include "base/host.h"

char *action_lock_name(Kind kind, const char *namespace, const char *name) {
    return xasprintf("%s/%s/%s", kind_info(kind)->label, or_else(namespace, ""), name);
}

const Operation *operation_for(const Record *record) {
    static const Operation *const operations[ACTION_COUNT] = {
        [ACTION_SCALE_DOWN] = &operation_stop,
        [ACTION_SUSPEND] = &operation_stop,
        [ACTION_FORCE_DELETE] = &operation_force_delete,
        [ACTION_DELETE_NODE] = &operation_delete_node,
        [ACTION_REMOVE_FINALIZERS] = &operation_remove_finalizers,
        [ACTION_FENCE] = &operation_fence,
        [ACTION_POWER_ON] = &operation_power_on,
        [ACTION_TAINT] = &operation_taint,
        [ACTION_UNTAINT] = &operation_untaint,
        [ACTION_RESTORE] = &operation_restore_workload,
    };
    if (record->action == ACTION_RESTORE && record->kind == KIND_NODE)
        return &operation_restore_node;
    if (record->action == ACTION_TAINT && streq(record->reason, FENCED))
        return &operation_taint_fenced;
    return operations[record->action];
}

Action *action_new(Cluster *cluster, Record *record) {
    Action *action = NEW(Action);
    *action = (Action){
        .name = action_lock_name(record->kind, record->namespace, record->name),
        .cluster = cluster,
        .operation = operation_for(record),
        .record = record,
        .stage = STAGE_ACTIVE,
        .timer.userdata = action,
    };
    text_set(&record->cluster, cluster->name);
    /* Each host numbers its own records, so the command that undoes this one works only here. */
    if (cluster->config->leader_elect)
        text_set(&record->detail.host, host_name().nodename);
    TAILQ_INSERT_TAIL(&cluster->actions->all, action, all);
    cluster->actions->open++;
    return action;
}

void action_cancel_step(Action *action) {
    log_capture_free(MOVE(action->capture));
    inquiry_cancel(MOVE(action->inquiry));
    agent_cancel(MOVE(action->power.agent));
    kube_cancel(MOVE(action->policy_read));
    survey_free(MOVE(action->survey));
    store_unqueue(action->cluster->store, &action->intent);
    timer_done(&action->timer);
}

void action_free(Action *action) {
    Actions *actions = action->cluster->actions;
    if (set_get(&actions->locks, action->name) == action)
        set_remove(&actions->locks, action->name);
    TAILQ_REMOVE(&actions->all, action, all);
    actions->open--;
    action_yield_turn(action);
    action_cancel_step(action);
    kube_cancel(action->call);

    record_free(action->record);
    json_object_put(action->body);
    free(action->name);
    free(action->charge.key);
    free(action->path);
    free(action->error);
    free(action);
}

const Object *action_object(const Action *action) {
    return view_get(action->cluster->view, action->record->kind, uid_parse(action->record->uid));
}

bool action_concerns(const Action *action, const Object *object) {
    return object && uid_equal(object->uid, uid_parse(action->record->uid));
}

ActionType action_due_as(const Action *action) {
    return action->operation->completes ? action->operation->completes : action->record->action;
}
