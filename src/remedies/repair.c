/* What the steps of a repair share, and those that begin one: an operator's order, and the cordon. */
#include "rules/repair.h"

#include "judge/facts.h"
#include "judge/repair_copy.h"
#include "remedies/remedy.h"

void read_for_repair(const Action *action, Fetch *fetch) {
    const Node *known = as_node(action_object(action));
    fetch_list(fetch, KIND_NODE, NULL, NULL, NULL);
    fetch_get(fetch, KIND_LEASE, NODE_LEASE_NAMESPACE, action->record->name);
    fetch_pods_on(fetch, cluster_of(action), action->record->name);
    if (known && labels_get(known->annotations, OFF_KEY))
        fetch_list(fetch, KIND_ATTACHMENT, NULL, NULL, NULL);
}

char *repair_confirm(Action *action, const View *fresh, const Object *object, Verdict *ret) {
    char *why_not = action_confirm(action, fresh, object, ret);
    return why_not || streq(ret->step, action->step->name) ? why_not : xstrdup("another step is due now");
}

Repair repair_at(const Action *action, const Node *node, const Verdict *verdict, RepairStep step) {
    Usec now = cluster_now(cluster_of(action));
    Repair repair = node->repair;
    if (!repair.step)
        repair = (Repair){ .began = now, .rule = verdict->policy->name, .reason = verdict->reason };
    /* Further tries do not put off the timeout of a step. */
    if (repair.step != step)
        repair.since = now;
    repair.step = step;
    return repair;
}

void patch_repair(Action *action, const Node *node, const Repair *repair) {
    CLEANUP_FREE char *text = repair ? repair_format(repair) : NULL;
    json_set_string(patch_annotations(action->body), REPAIR_KEY, text);
    /* An order does not vouch for a step that it finds. */
    if (repair && !action->order.dry_run && (!node->repair.step || repair_is_known(cluster_of(action), node)))
        repair_copy_note(cluster_of(action), node, repair);
}

void patch_cordon(json_object *patch, bool cordoned) {
    json_object *spec = json_get_object(patch, "spec");
    json_set(spec ? spec : json_set(patch, "spec", json_new_object()), "unschedulable",
             cordoned ? must(json_object_new_boolean(true)) : NULL);
}

static void count_repair(const Action *action, const Node *node, const Repair *repair) {
    Node repaired = *node;
    repaired.repair = *repair;
    Usec window = repair_policy(cluster_of(action), &repaired)->repair.max_repairs.window;
    CLEANUP_STRV char **recent = repairs_since(labels_get(node->annotations, REPAIRS_KEY), repair->began - window);
    strv_addf(&recent, "%s %s", format_time(repair->began).text, repair->reason);
    CLEANUP_FREE char *entries = strv_join(recent, ", ");
    json_set_string(patch_annotations(action->body), REPAIRS_KEY, entries);
}

json_object *write_repair(Action *action, const Node *node, const Repair *repair) {
    json_object *patch = write_patch(action, &node->object);
    patch_repair(action, node, repair);
    json_set_string(patch_annotations(patch), INTENT_KEY, action->record->detail.intent.token);
    if (!node->repair.step && !repair->by && repair->step != REPAIR_QUARANTINED)
        count_repair(action, node, repair);
    return patch;
}

/* A live rule comes first, since only its Allow counts. */
static const Policy *covering_policy(const Cluster *cluster, const Node *node) {
    const Policy *found = NULL;
    ARRAY_FOREACH(each, cluster->policies, cluster->n_policies) {
        const Policy *policy = *each;
        if (policy->type == POLICY_REPAIR && (!found || (found->dry_run && !policy->dry_run)) &&
            (!policy->repair.node_label_selector ||
             selector_matches(policy->repair.node_label_selector, node->object.labels)))
            found = policy;
    }
    return found;
}

/* The node as it would be after the order, and what would then be done first. */
static Verdict judge_order(const Action *action, const View *fresh, Node *node, Reads *reads) {
    const Cluster *cluster = cluster_of(action);
    const Policy *policy = covering_policy(cluster, node);
    Usec now = cluster_now(cluster);
    node->repair = (Repair){ REPAIR_REQUESTED,
                             now,
                             now,
                             policy->name,
                             "ordered",
                             action->record->actor,
                             .allow = action->order.allow | (cluster_dry_run(cluster, policy) ? 0 : policy->allow) };
    return judge_object(remedies_of(action)->judge, &node->object,
                        (JudgeOptions){ .fresh = fresh, .ordered = true, .reads = reads });
}

static char *order_refusal(const Action *action, const Object *object) {
    const Cluster *cluster = cluster_of(action);
    if (!object || object->deleted || object->damaged)
        return xstrdup(object ? "it is being deleted, or could not be decoded" : "there is no such node");
    if (as_node(object)->repair.step)
        return xasprintf("it is under repair already, at the step %s. To end that: reapctl restore node/%s",
                         repair_step_name(as_node(object)->repair.step), object->name);
    if (labels_get(as_node(object)->annotations, OFF_KEY))
        return xasprintf("it counts as off. To bring it back: reapctl restore node/%s", object->name);
    if (!covering_policy(cluster, as_node(object)))
        return xstrdup("no [Repair] section covers it. Add one, which may stay in dry run");
    return NULL;
}

static bool awaits_lookups(Action *action, const View *fresh, const Object *object) {
    CLEANUP_FREE char *why_not = order_refusal(action, object);
    if (why_not)
        return false;
    /* Just after a start or a reload, the order would be refused for a view that is still being listed. */
    if (action->actions->automatic && !cluster_settled(cluster_of(action))) {
        action_read_after(action, SECOND);
        return true;
    }
    Node node = *as_node(object);
    Reads reads = { .since = clock_boot() - MINUTE };
    judge_order(action, fresh, &node, &reads);
    if (reads.awaited)
        action_read_after(action, 200 * MSEC);
    return reads.awaited;
}

/* It only notes the order. The daemon then takes the steps, whether or not reapctl is still there. */
static char *plan_order(Action *action, const View *fresh, const Object *object) {
    char *why_not = order_refusal(action, object);
    if (why_not)
        return why_not;
    Node node = *as_node(object);
    Verdict first = judge_order(action, fresh, &node, NULL);
    /* While no rule is live, no host holds the Lease. This one takes it for the repair. */
    bool will_lead = cluster_of(action)->config->leader_elect && !cluster_is_live(cluster_of(action));
    if (first.outcome != OUTCOME_DUE || (!isempty(first.obstacle) && !will_lead))
        return xstrdup(or_else(first.obstacle, first.outcome == OUTCOME_WAITING
                                                   ? "its kubelet has only just fallen silent. Try again in a minute"
                                                   : first.finding));

    text_set(&action->record->reason, node.repair.reason);
    text_setf(&action->record->message, "%s%s", first.finding,
              first.action == ACTION_FENCE ? ", so it is powered off, tainted and powered on again" : "");
    write_repair(action, as_node(object), &node.repair);
    return NULL;
}

const Step step_order_repair = {
    "order-repair",     BIT(ACTION_REPAIR),          .read = read_for_repair, .intercept = awaits_lookups,
    .plan = plan_order, .landed = intent_is_on_node,
};

/* Two that read the nodes at once would each find that no other is under repair. */
static void begin_cordon(Action *action, UNUSED const Object *object) {
    const Action *other;
    TAILQ_FOREACH(other, &action->actions->all, all)
        if (other != action && other->step == &step_cordon) {
            action_give_up(action, ENDING_CALLED_OFF, "another node is being cordoned");
            return;
        }
    action_read_in_turn(action);
}

static char *plan_cordon(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;
    const Node *node = as_node(object);
    Repair repair = repair_at(action, node, &verdict, REPAIR_DRAINING);
    repair.drains = true;
    repair.cordoned = !node->cordoned;
    json_object *patch = write_repair(action, node, &repair);
    if (repair.cordoned)
        patch_cordon(patch, true);
    else
        text_setf(&action->record->message, "%s; someone had cordoned it already, and it will stay so",
                  action->record->message);
    return NULL;
}

const Step step_cordon = {
    "cordon",
    BIT(ACTION_CORDON),
    .begin = begin_cordon,
    .read = read_for_repair,
    .plan = plan_cordon,
    .landed = intent_is_on_node,
};
