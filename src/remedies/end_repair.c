/* How a repair ends: with the node back in service, in quarantine, or undone by an operator. */
#include "judge/repair_count.h"
#include "remedies/power.h"
#include "rules/repair.h"

static void write_end(Action *action, const Node *node, bool untaints) {
    if (untaints)
        write_untaint(action, node);
    else
        json_set(patch_annotations(write_patch(action, &node->object)), INTENT_KEY, NULL);
    patch_repair(action, node, NULL);
    if (repair_owns_cordon(node))
        patch_cordon(action->body, false);
    else if (node->cordoned)
        text_setf(&action->record->message, "%s. It stays cordoned, since someone else did that",
                  action->record->message);
}

/* A person has ended the repair, so it does not begin again at once. */
static void patch_restored(const Action *action) {
    json_set_time(patch_annotations(action->body), RESTORED_AT_KEY, cluster_now(cluster_of(action)));
}

static char *plan_end(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = repair_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;
    bool untaints = verdict.action == ACTION_UNTAINT;
    if (untaints && repair_owns_cordon(as_node(object)))
        write_untaint(action, as_node(object));
    else
        write_end(action, as_node(object), untaints);
    if (streq(verdict.reason, REASON_UNCORDONED))
        patch_restored(action);
    return NULL;
}

static bool has_ended(const Action *action, const Object *object) {
    if (action->record->action == ACTION_UNTAINT)
        return step_untaint.landed(action, object);
    return action_concerns(action, object) && !as_node(object)->repair.step;
}

const Step step_end_repair = {
    STEP_END_REPAIR, BIT(ACTION_UNCORDON), .read = read_for_repair, .plan = plan_end, .landed = has_ended,
};

static char *plan_quarantine(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    const Node *node = as_node(object);
    Repair repair = repair_at(action, node, &verdict, REPAIR_QUARANTINED);
    repair.cordoned = !node->cordoned || repair_owns_cordon(node);
    json_object *patch = write_repair(action, node, &repair);
    if (!node->cordoned)
        patch_cordon(patch, true);

    const char *history =
        or_else(labels_get(node->annotations, REPAIRS_KEY), repair_count_entries(cluster_of(action), node));
    text_setf(&record->message, "%s. It stays cordoned, and reapd does no more to it%s%s",
              or_else(record->detail.finding, record->message), history ? ". Its repairs began at " : "",
              or_else(history, ""));
    const Facts facts = { .pods = view_pods_on(fresh, object->name) };
    const Pod *stranded = node->ready == READY_UNKNOWN && !node_is_fenced(node) ? find_stranded_pod(&facts) : NULL;
    if (stranded)
        text_setf(&record->detail.advice,
                  "Its stateful pod %s/%s cannot move until it is off: reapctl fence %s --cluster %s",
                  stranded->object.namespace, stranded->object.name, record->name, record->cluster);
    else
        text_setf(&record->detail.advice, "Find the cause. For each step so far: reapctl history node/%s --cluster %s",
                  record->name, record->cluster);
    return NULL;
}

const Step step_quarantine = {
    "quarantine", BIT(ACTION_QUARANTINE), .read = read_for_repair, .plan = plan_quarantine, .landed = intent_is_on_node,
};

/* Only a refused eviction shows that a budget still blocks the drain. */
const Step step_quarantine_undrained = {
    "quarantine-undrained",  BIT(ACTION_QUARANTINE),  .completes = ACTION_DRAIN,
    .read = read_for_repair, .plan = plan_quarantine, .landed = intent_is_on_node,
};

static char *plan_undo(Action *action, UNUSED const View *fresh, const Object *object) {
    const Node *node = as_node(object);
    if (!node || !node->repair.step)
        return xstrdup("it is no longer under repair");

    RepairStep step = node->repair.step;
    /* The taint of a fence stays until the machine has booted. */
    bool fenced = node_is_fenced(node) && node->ready != READY_TRUE;
    bool may_be_off = fenced || step == REPAIR_FENCING || step == REPAIR_POWER_CYCLING ||
                      (step == REPAIR_OFF && node->ready != READY_TRUE);
    action_set_step(action, may_be_off ? &step_undo_repair_while_off : &step_undo_repair);
    text_setf(&action->record->message, "its repair has ended at the step %s", repair_step_name(step));
    text_set(&action->record->detail.advice,
             "It is not repaired again until it has been healthy, or a day has passed. To do that now: reapctl repair");
    write_end(action, node, !fenced && labels_get(node->annotations, OFF_KEY));
    patch_restored(action);
    if (step == REPAIR_QUARANTINED)
        json_set(patch_annotations(action->body), REPAIRS_KEY, NULL);
    if (step == REPAIR_QUARANTINED && !action->order.dry_run)
        repair_count_reset(cluster_of(action), object->name);
    return NULL;
}

const Step step_undo_repair = { "undo-repair", BIT(ACTION_RESTORE), KIND_NODE, .plan = plan_undo, .landed = has_ended };
const Step step_undo_repair_while_off = {
    "undo-repair-while-off", BIT(ACTION_RESTORE), KIND_NODE,
    .plan = plan_undo,       .landed = has_ended, .succeeded = go_on_to_power_on,
};
