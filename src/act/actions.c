/* The open actions of one cluster: how they begin, what they lock, and whose turn it is. */
#include <inttypes.h>

#include "act/action.h"
#include "act/fence_facts.h"
#include "base/host.h"

#define LOCK_POLL (50 * MSEC)

static char *lock_name(Kind kind, const char *namespace, const char *name) {
    return xasprintf("%s/%s/%s", kind_info(kind)->label, or_else(namespace, ""), name);
}

static const Operation *operation_for(const Record *record) {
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
        .name = lock_name(record->kind, record->namespace, record->name),
        .cluster = cluster,
        .operation = operation_for(record),
        .record = record,
        .stage = STAGE_ACTIVE,
        .timer.userdata = action,
    };
    text_set(&record->cluster, cluster->name);
    /* Each host numbers its own records, so the command that undoes this one works only here. */
    if (cluster->config->leader_elect)
        json_set_string(record->detail, "host", host_name().nodename);
    TAILQ_INSERT_TAIL(&cluster->actions->all, action, all);
    cluster->actions->open++;
    return action;
}

void action_free(Action *action) {
    Actions *actions = action->cluster->actions;
    if (set_get(&actions->locks, action->name) == action)
        set_remove(&actions->locks, action->name);
    TAILQ_REMOVE(&actions->all, action, all);
    actions->open--;
    action_yield_turn(action);

    log_capture_free(action->capture);
    inquiry_cancel(action->inquiry);
    agent_cancel(action->power.agent);
    kube_cancel(action->policy_read);
    survey_free(action->survey);
    store_unqueue(action->cluster->store, &action->intent);
    kube_cancel(action->call);
    timer_done(&action->timer);

    record_free(action->record);
    json_object_put(action->body);
    free(action->name);
    free(action->quota_key);
    free(action->path);
    free(action->error);
    free(action);
}

static void dispatch(void *userdata) {
    Actions *actions = userdata;
    while (!TAILQ_EMPTY(&actions->line) && actions->turns < (size_t)actions->cluster->config->max_concurrent_actions) {
        Action *action = TAILQ_FIRST(&actions->line);
        TAILQ_REMOVE(&actions->line, action, line);
        action->has_turn = true;
        actions->turns++;
        MOVE(action->on_turn)(action);
    }
}

void action_take_turn(Action *action, void (*then)(Action *action)) {
    Actions *actions = action->cluster->actions;
    if (action->has_turn) {
        then(action);
        return;
    }
    action->on_turn = then;
    /* An operator does not wait behind a failed zone's pods. */
    if (action->ordered)
        TAILQ_INSERT_HEAD(&actions->line, action, line);
    else
        TAILQ_INSERT_TAIL(&actions->line, action, line);
    timer_start(&actions->dispatch, 0);
}

void action_yield_turn(Action *action) {
    Actions *actions = action->cluster->actions;
    if (MOVE(action->on_turn))
        TAILQ_REMOVE(&actions->line, action, line);
    if (!action->has_turn)
        return;
    action->has_turn = false;
    actions->turns--;
    timer_start(&actions->dispatch, 0);
}

static void read_in_turn(Action *action) {
    action_take_turn(action, action_read);
}

void act_on_verdict(Cluster *cluster, const Object *object, const Verdict *verdict) {
    Action *action = action_new(cluster, record_of_verdict(cluster, object, verdict, RESULT_UNKNOWN));
    set_put(&cluster->actions->locks, action);

    Rate rate = quota_rate(verdict->policy, verdict->action);
    if (rate.count && !fence_is_charged(cluster, object, verdict)) {
        action->quota_key = quota_key(verdict->policy, verdict->action);
        action->quota_opened = quotas_spend(cluster->quotas, action->quota_key, rate.window, cluster_now(cluster));
    }

    /* A pod's own version guards all that its verdict rests on, unless its node's state matters too. */
    if (object->kind == KIND_POD && !as_pod(object)->persistent) {
        action_plan(action, cluster->view);
        return;
    }
    /* Logs come before the fresh read, so that a slow kubelet does not age it. */
    if (action->operation == &operation_stop && cluster->settings->daemon.capture_logs)
        action->capture = log_capture_start(action, read_in_turn);
    if (!action->capture)
        read_in_turn(action);
}

static void begin_order(void *userdata) {
    Action *action = userdata;
    Actions *actions = action->cluster->actions;
    const Action *holder = set_get(&actions->locks, action->name);

    if (actions->stopping)
        action_call_off(action, "reapd is stopping");
    else if (action->cluster->read_only && !action->order.dry_run)
        action_call_off(action, "reapd runs with --dry-run, and sends no write. Stop it, and run this command again");
    else if (holder && holder->stage == STAGE_ACTIVE)
        timer_start(&action->timer, LOCK_POLL);
    else if (holder) {
        CLEANUP_FREE char *why =
            xasprintf("the outcome of record %" PRId64 " (%s) is not known yet. Try again in a minute",
                      holder->record->id, action_name(holder->record->action));
        action_call_off(action, why);
    } else {
        set_put(&actions->locks, action);
        read_in_turn(action);
    }
}

void act_on_order(Cluster *cluster, const Order *order) {
    bool confirms = order->action == ACTION_CONFIRM_OFF;
    Record *record = record_new(confirms ? ACTION_TAINT : order->action, RESULT_UNKNOWN);
    record->kind = order->kind;
    record->namespace = xstrdup(order->namespace);
    record->name = xstrdup(order->name);
    record->reason = xstrdup(confirms ? "confirmed" : NULL);
    text_set(&record->actor, order->actor);

    Action *action = action_new(cluster, record);
    action->ordered = true;
    action->order = *order;
    action->order.namespace = action->order.name = action->order.actor = NULL;
    action->timer.fire = begin_order;
    timer_start(&action->timer, 0);
    if (cluster->mode == MODE_MANUAL && !order->dry_run)
        actions_resume(cluster->actions);
}

static int take_up(void *userdata, const Record *unknown) {
    Cluster *cluster = userdata;
    if (!operation_for(unknown))
        return 0;

    Action *action = action_new(cluster, record_copy(unknown));
    action->stage = STAGE_DORMANT;
    action->uncertain = true;
    action->ordered = json_get_bool(action_intent(action), "ordered");
    action->order.record = json_get_integer(unknown->detail, "hold", 0);
    action->order.replicas = (int32_t)json_get_integer(unknown->detail, "replicas", 0);
    set_put(&cluster->actions->locks, action);
    return 0;
}

void actions_resume(Actions *actions) {
    Action *action;
    TAILQ_FOREACH(action, &actions->all, all)
        if (action->stage == STAGE_DORMANT) {
            action->stage = STAGE_ACTIVE;
            read_in_turn(action);
        }
    timer_start(&actions->dispatch, 0);
}

int actions_new(Cluster *cluster, Actions **ret) {
    Actions *actions = NEW(Actions);
    *actions = (Actions){
        .cluster = cluster,
        .locks.key = SET_BY_STRING,
        .dispatch = { .fire = dispatch, .userdata = actions },
    };
    TAILQ_INIT(&actions->all);
    TAILQ_INIT(&actions->line);
    *ret = cluster->actions = actions;

    const RecordFilter unknown = { .cluster = cluster->name, .results = BIT(RESULT_UNKNOWN) };
    return store_each_record(cluster->store, &unknown, take_up, cluster);
}

void actions_stop(Actions *actions) {
    actions->stopping = true;
    for (Action *action = TAILQ_FIRST(&actions->all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        if (!action->call)
            action_call_off(action, "reapd is stopping or reloading");
    }
}

void actions_free(Actions *actions) {
    if (!actions)
        return;
    actions_stop(actions);
    for (Action *action = TAILQ_FIRST(&actions->all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        action_answer(action, action->record, "reapd stopped waiting for the answer, and settles it when it next runs");
        action_free(action);
    }
    timer_done(&actions->dispatch);
    set_done(&actions->locks, NULL);
    free(actions);
}

bool actions_lock(const Actions *actions, const Object *object) {
    if (!actions->locks.count)
        return false;
    CLEANUP_FREE char *name = lock_name(object->kind, object->namespace, object->name);
    return set_get(&actions->locks, name);
}

static size_t count_in_stage(const Actions *actions, Stage stage) {
    size_t count = 0;
    const Action *action;
    TAILQ_FOREACH(action, &actions->all, all)
        count += action->stage == stage;
    return count;
}

bool actions_idle(const Actions *actions) {
    return actions->turns == 0 && count_in_stage(actions, STAGE_ACTIVE) == 0;
}

size_t actions_open(const Actions *actions) {
    return actions->open;
}

size_t actions_failed(const Actions *actions) {
    return actions->failed + count_in_stage(actions, STAGE_WAITING);
}
