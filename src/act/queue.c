/* The open actions of one cluster: what they lock, and whose turn it is. */
#include "act/act.h"

#include "base/text.h"

/* A blocked action looks again after this long, because no event tells that a Lease has run out. */
#define LONGEST_BLOCK SECOND

static void dispatch(void *userdata) {
    Actions *actions = userdata;
    while (!TAILQ_EMPTY(&actions->line) && actions->turns < actions->max_turns) {
        Action *action = TAILQ_FIRST(&actions->line);
        TAILQ_REMOVE(&actions->line, action, line);
        action->has_turn = true;
        actions->turns++;
        MOVE(action->on_turn)(action);
    }
}

void action_take_turn(Action *action, void (*then)(Action *action)) {
    Actions *actions = action->actions;
    if (action->has_turn) {
        then(action);
        return;
    }
    action->on_turn = then;
    /* An operator's order goes first, since thousands of pods may be waiting after a zone has failed. */
    if (action->ordered)
        TAILQ_INSERT_HEAD(&actions->line, action, line);
    else
        TAILQ_INSERT_TAIL(&actions->line, action, line);
    timer_start(&actions->dispatch, 0);
}

void action_yield_turn(Action *action) {
    Actions *actions = action->actions;
    if (MOVE(action->on_turn))
        TAILQ_REMOVE(&actions->line, action, line);
    if (!action->has_turn)
        return;
    action->has_turn = false;
    actions->turns--;
    timer_start(&actions->dispatch, 0);
}

void actions_init(Actions *actions) {
    actions->locks.key = SET_BY_STRING;
    actions->dispatch = (Timer){ .fire = dispatch, .userdata = actions };
    TAILQ_INIT(&actions->all);
    TAILQ_INIT(&actions->line);
}

static char *lock_name(Kind kind, const char *namespace, const char *name) {
    return xasprintf("%s/%s/%s", kind_info(kind)->label, or_else(namespace, ""), name);
}

void action_set_step(Action *action, const Step *step) {
    action->step = step;
    text_set(&action->record->detail.step, step->name);
}

Action *action_new(Actions *actions, size_t size, Record *record, const Step *step) {
    Action *action = xcalloc(1, size);
    *action = (Action){
        .name = lock_name(record->kind, record->namespace, record->name),
        .actions = actions,
        .record = record,
        .stage = STAGE_ACTIVE,
        .timer.userdata = action,
    };
    action_set_step(action, step);
    text_set(&record->cluster, actions->cluster);
    TAILQ_INSERT_TAIL(&actions->all, action, all);
    actions->open++;
    return action;
}

void action_lock(Action *action) {
    set_put(&action->actions->locks, action);
}

void action_block(Action *action, void (*then)(void *action)) {
    action->blocked = true;
    action->timer.fire = then;
    timer_start(&action->timer, LONGEST_BLOCK);
}

void actions_wake(Actions *actions) {
    Action *action;
    TAILQ_FOREACH(action, &actions->all, all)
        if (action->blocked)
            timer_start(&action->timer, 0);
}

void action_free(Action *action) {
    Actions *actions = action->actions;
    if (set_get(&actions->locks, action->name) == action)
        set_remove(&actions->locks, action->name);
    TAILQ_REMOVE(&actions->all, action, all);
    actions->open--;
    if (action->blocks_order)
        actions_wake(actions);
    action_yield_turn(action);
    actions->hooks->cancel(action);
    store_unqueue(actions->store, &action->intent);
    timer_done(&action->timer);
    kube_cancel(action->call);

    record_free(action->record);
    json_object_put(action->body);
    free(action->name);
    free(action->path);
    free(action->error);
    free(action);
}

bool action_concerns(const Action *action, const Object *object) {
    return object && uid_equal(object->uid, uid_parse(action->record->uid));
}

ActionType action_due_as(const Action *action) {
    return action->step->completes ? action->step->completes : action->record->action;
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

size_t actions_failed(const Actions *actions) {
    return actions->failed + count_in_stage(actions, STAGE_WAITING);
}
