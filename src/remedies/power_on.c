/* Undoing a fence. The taint stays until the node is Ready again, and its old pods and attachments are gone. */
#include "judge/repair_copy.h"
#include "remedies/power.h"

typedef enum Latest {
    LATEST_FENCE = 1,
    LATEST_RESTORE_WHILE_OFF, /* of a removed node, whose power-on has failed */
    LATEST_OTHER,
} Latest;

/* A node that had registered again is running. */
static bool needs_power_on(const Record *restore) {
    return was_fenced(restore) && !restore->detail.intent.version;
}

static int sort_record(void *userdata, const Record *record) {
    bool *powered_on_since = userdata;
    if (record->action == ACTION_POWER_ON) {
        *powered_on_since |= record->result == RESULT_DONE;
        /* It may tell of another host's fence. */
        return streq(record->reason, REASON_REPAIR_LOST) ? LATEST_FENCE : 0;
    }
    if (record->action == ACTION_RESTORE)
        return record->result == RESULT_DONE && needs_power_on(record) && !*powered_on_since ? LATEST_RESTORE_WHILE_OFF
                                                                                             : 0;
    if (record_may_have_cut_power(record))
        return LATEST_FENCE;
    return record->result == RESULT_DONE ? LATEST_OTHER : 0;
}

/* What the record ID, or else the latest about the node's power or existence, is; 0 if there is none. */
static int find_latest(const Action *action, int64_t id) {
    const RecordFilter filter = {
        .id = id,
        .cluster = cluster_of(action)->name,
        .kind = KIND_NODE,
        .name = action->record->name,
        .actions = actions_that(CUTS_POWER) | BIT(ACTION_CONFIRM_OFF) | BIT(ACTION_UNTAINT) | BIT(ACTION_UNCORDON) |
                   BIT(ACTION_DELETE_NODE) | BIT(ACTION_POWER_ON) | BIT(ACTION_RESTORE),
    };
    return store_each_record(cluster_of(action)->store, &filter, sort_record, &(bool){ false });
}

static bool intercept(Action *action, UNUSED const View *fresh, UNUSED const Object *object) {
    const Record *record = action->record;
    if (!power_device(action))
        return false;
    if (power_await(action))
        return true;
    /* It stands only if the order has lapsed. */
    if (action->uncertain)
        text_setf(&action->record->detail.advice, "To power it on: reapctl restore node/%s --cluster %s", record->name,
                  record->cluster);
    return false;
}

bool restore_is_power_on(Action *action, const View *fresh, const Object *object) {
    if (action->uncertain || action->order.replicas)
        return false;
    int named = action->order.record ? find_latest(action, action->order.record) : 0;
    bool names_fence = named == LATEST_FENCE;
    int latest = action->order.record && !names_fence ? named : find_latest(action, 0);
    if (latest < 0) {
        action_give_up(action, ENDING_FAILED, store_read_error(cluster_of(action)->store));
        return true;
    }
    if (action->order.record && !names_fence)
        return false;

    /* The annotation tells of another host's fence. A node that was removed since is made again first. */
    action->order.record = 0;
    bool marked = object && node_is_fenced(as_node(object)) && as_node(object)->ready != READY_TRUE;
    /* A Node that reapd has made has no boot ID until its machine has run. */
    bool still_off = latest == LATEST_RESTORE_WHILE_OFF && object && !as_node(object)->boot_id && power_device(action);
    if (!(marked || still_off || (names_fence && object) || latest == LATEST_FENCE))
        return false;

    action->record->action = ACTION_POWER_ON;
    action_set_step(action, &step_power_on);
    return intercept(action, fresh, object);
}

bool power_on_without_server(Action *action) {
    Record *record = action->record;
    if (!action->ordered || record->kind != KIND_NODE || !power_device(action))
        return false;
    if (record->action == ACTION_RESTORE && !action->uncertain && !action->order.replicas) {
        CLEANUP_STRV char **control_plane = tracker_control_plane(cluster_of(action)->tracker);
        if (!strv_contains(control_plane, record->name) && find_latest(action, 0) != LATEST_FENCE)
            return false;
        record->action = ACTION_POWER_ON;
        action_set_step(action, &step_power_on);
    }
    remedy_of(action)->without_server = action->step == &step_power_on;
    return remedy_of(action)->without_server;
}

bool was_fenced(const Record *record) {
    return streq(json_get_string(json_get_object(record->detail.node, "annotations"), OFF_KEY), FENCED);
}

/* It is recorded with the end of the restore, so that the next process finds it. */
void go_on_to_power_on(Action *restore) {
    Action *next = action_continue(restore, &step_power_on);
    next->record->message = xstrdup("undoes its fence");
    note_intent(next, NULL);
    action_save_then_read(next);
}

void power_on_if_fenced(Action *restore) {
    if (needs_power_on(restore->record) && power_device(restore))
        go_on_to_power_on(restore);
}

static char *plan(Action *action, UNUSED const View *fresh, const Object *object) {
    Record *record = action->record;
    if (!power_device(action))
        return power_lacks_device(action);

    text_set(&record->message, remedy_of(action)->without_server ? "its cluster cannot be read" : "undoes its fence");
    bool tainted = object && labels_get(as_node(object)->annotations, OFF_KEY);
    text_set(&record->detail.advice,
             tainted ? "Wait for the node to be Ready. reapd then removes the out-of-service taint" : NULL);
    note_intent(action, object);
    return NULL;
}

const Step step_power_on = { "power-on",
                             BIT(ACTION_POWER_ON),
                             .may_have_landed = power_may_have_switched,
                             .intercept = intercept,
                             .plan = plan,
                             .send = power_switch,
                             .landed = power_is_on };
