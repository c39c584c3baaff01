/* Fencing: power a node off, then taint it as confirm-off does. Each is an action with a record of its own, and the
 * second one's intent is stored in the same commit as the first one's outcome. A repair first writes on the Node that
 * the power is about to go, so that any host knows whose machine it is to power on. */
#include <inttypes.h>

#include "judge/facts.h"
#include "remedies/power.h"
#include "rules/repair.h"

#define SILENCE_POLL (2 * SECOND)
/* The control plane takes up to 50 s to notice, and longer if it ran on that machine. */
#define SILENCE_TIMEOUT (3 * MINUTE)
/* After a crash, the Lease of the earlier process has to run out. */
#define LEASE_TIMEOUT (20 * SECOND)

/* All the nodes too: a watch that has stalled would hide a mass failure. */
static void read_nodes_and_lease(const Action *action, Fetch *fetch) {
    fetch_list(fetch, KIND_NODE, NULL, NULL, NULL);
    fetch_get(fetch, KIND_LEASE, NODE_LEASE_NAMESPACE, action->record->name);
}

/* Without the daemon, no watch has shown the control plane's static pods. */
static void read_for_fence(const Action *action, Fetch *fetch) {
    read_nodes_and_lease(action, fetch);
    if (action->ordered && !action->uncertain)
        fetch_list(fetch, KIND_POD, "kube-system", NULL, NULL);
}

/* If two nodes have one device, the agent may power off one machine while reapd releases the other's volumes. */
static char *shares_device(const Action *action, const View *fresh) {
    const Cluster *cluster = cluster_of(action);
    const char *name = action->record->name;
    const Object *other;
    SET_FOREACH(other, view_all(fresh, KIND_NODE)) {
        const FenceConfig *device =
            fence_shared_device(cluster->settings, cluster->name, name, cluster->name, other->name);
        if (device && !streq(other->name, name))
            return xasprintf("its device is also that of node %s. Put %%n into the Options of [Fence %s], or give "
                             "each node a section",
                             other->name, device->name);
    }
    return fence_device_conflict(cluster, action->record->name);
}

static bool device_is_shared(Action *action, const View *fresh) {
    CLEANUP_FREE char *shared = shares_device(action, fresh);
    if (shared)
        action_fail(action, shared);
    return shared;
}

static char *guard_order(const Action *action, const View *fresh, const Node *node) {
    const Cluster *cluster = cluster_of(action);

    Mask allow = action->order.allow;
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && !cluster_dry_run(cluster, *policy) && nodes_covers(*policy, node))
            allow |= (*policy)->allow;

    /* Other nodes that are being fenced still show as Ready, and must not count towards a majority. */
    CLEANUP_STRV char **leaving = NULL;
    const Object *other;
    SET_FOREACH(other, view_all(fresh, KIND_NODE))
        if (actions_lock(action->actions, other))
            strv_add(&leaving, other->name);

    Facts facts = gather_facts(cluster, fresh, &node->object);
    gather_for_guards(cluster, fresh, &facts);
    gather_same_machine(cluster, fresh, &facts);
    tracker_count_control_plane(cluster->tracker, fresh, node, leaving, facts.control_plane);
    return guard_ordered_fence(&facts, allow);
}

static char *refusal(Action *action, const View *fresh, const Object *object, Verdict *ret) {
    if (!action->ordered)
        return action_confirm(action, fresh, object, ret);
    if (!object || (action->record->uid && !action_concerns(action, object)))
        return xstrdup("there is no such node");
    if (!power_device(action))
        return power_lacks_device(action);
    /* An order that was interrupted has passed the guards. */
    return action->uncertain ? NULL : guard_order(action, fresh, as_node(object));
}

static bool intercept_fence(Action *action, const View *fresh, const Object *object) {
    /* No agent runs for what the plan will refuse, unless one has run before. */
    CLEANUP_FREE char *why_not = action->uncertain ? NULL : refusal(action, fresh, object, NULL);
    return !why_not && (device_is_shared(action, fresh) || power_await(action));
}

static char *plan_fence(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    Verdict verdict = { 0 };
    char *why_not = refusal(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    if (action->ordered) {
        text_set(&record->reason, "ordered");
        text_set(&record->message, as_node(object)->ready == READY_TRUE ? "it was Ready" : "it was not Ready");
    } else if (record->action == ACTION_FENCE) {
        /* From here on the power may go, so the quota is not given back. */
        limit_note_fence(cluster_of(action), as_node(object), verdict.policy);
        free(MOVE(remedy_of(action)->quota_use.key));
    }
    note_intent(action, object);
    return NULL;
}

static char *plan_mark(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = repair_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    bool fences = action->record->action == ACTION_FENCE;
    Repair repair = repair_at(action, as_node(object), &verdict, fences ? REPAIR_FENCING : REPAIR_POWER_CYCLING);
    const Facts facts = gather_facts(cluster_of(action), fresh, object);
    /* Whoever has switched it off may have their hands in it. */
    repair.found_off = power_known(action) == POWER_OFF && !repair_cut_power(&facts);
    repair.boot_id = as_node(object)->boot_id;
    write_repair(action, as_node(object), &repair);
    return NULL;
}

static void go_on_to_taint(Action *action) {
    Action *next = action_continue(action, &step_taint_fenced);
    next->record->uid = xstrdup(action->record->uid);
    next->record->message = xstrdup("it is off, and reapd waits until its kubelet counts as silent");
    remedy_of(next)->power = remedy_of(action)->power;
    note_intent(next, NULL);
    action_save_then_read(next);
}

static bool fail_to_taint(Action *action, const Object *node, char *why) {
    text_set(&action->record->detail.advice,
             "Make sure that its [Fence] section is for this machine, and that no other has lost its power");
    if (action_may_yet_land(action, node))
        action_settle_later(action, why);
    else
        action_fail(action, why);
    free(why);
    return true;
}

/* A node that was running stays Ready for a while, and Kubernetes releases nothing until then. The wait also shows
 * up a device that belongs to another machine. */
static bool intercept_taint(Action *action, const View *fresh, const Object *object) {
    Cluster *cluster = cluster_of(action);
    PowerState *steps = &remedy_of(action)->power;
    if (!action_concerns(action, object))
        return false;

    const Lease *lease = as_lease(view_find(fresh, KIND_LEASE, NODE_LEASE_NAMESPACE, object->name));
    Seconds renewed = lease ? lease->renewed : 0;
    if (!steps->waiting_since)
        steps->waiting_since = clock_boot();
    Usec waited = clock_boot() - steps->waiting_since;
    /* A renewal can still be on its way as the power goes. */
    if (steps->lease_is_final && renewed > steps->last_renewal)
        return fail_to_taint(action, object,
                             xstrdup("its agent says that it is off, but its kubelet has renewed its Lease since"));
    steps->lease_is_final = waited >= SILENCE_POLL;
    steps->last_renewal = renewed;

    Usec lifetime = lease_lifetime(lease ? lease->duration : 0);
    bool ready = as_node(object)->ready == READY_TRUE;
    bool silent = !ready && (cluster_now(cluster) - usec_of(renewed) >= lifetime || waited >= lifetime);
    if (ready && waited >= MAX(SILENCE_TIMEOUT, lifetime))
        return fail_to_taint(action, object,
                             xasprintf("its agent says that it is off, but it is still Ready after %s",
                                       format_duration(MAX(SILENCE_TIMEOUT, lifetime)).text));
    if (!silent || (!action->ordered && !cluster_leads(cluster) && waited < LEASE_TIMEOUT)) {
        action_read_after(action, SILENCE_POLL);
        return true;
    }
    if (power_known(action) == POWER_ON)
        return fail_to_taint(action, object, xstrdup("its power is on again"));
    return power_await(action);
}

static char *plan_taint(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    if (!action_concerns(action, object))
        return xstrdup("there is no such node");
    char *why_not = action->ordered ? NULL : action_confirm(action, fresh, object, NULL);
    if (why_not)
        return why_not;
    const Object *lease = view_find(fresh, KIND_LEASE, NODE_LEASE_NAMESPACE, object->name);
    if (lease && lease->damaged)
        return xstrdup(LEASE_UNDECODED);

    text_set(&record->reason, FENCED);
    write_taint(action, as_node(object));
    const Repair *repair = &as_node(object)->repair;
    int64_t fence = record->detail.hold;
    if (repair->found_off)
        text_set(&record->message, "it was found off, so its pods and volumes may move. Someone may be working on it, "
                                   "so reapd does not power it on");
    else if (fence)
        text_setf(&record->message, "record %" PRId64 " powered it off, so its pods and volumes may move", fence);
    else
        text_set(&record->message, "it was powered off, so the pods that its kubelet could not end may move");

    if (!action->ordered && repair->step && repair->step != REPAIR_QUARANTINED && !repair->found_off)
        text_set(&record->detail.advice, "reapd powers it on once its pods and volume attachments are gone");
    else if (fence)
        text_setf(&record->detail.advice, "When the machine may run again: reapctl restore %" PRId64, fence);
    else
        text_setf(&record->detail.advice, "When the machine may run again: reapctl restore node/%s --cluster %s",
                  record->name, record->cluster);
    return NULL;
}

/* Some agents say off when they are unsure, so a reading counts only after the agent has carried `off` out. */
const Step step_fence = {
    "power-off",
    BIT(ACTION_FENCE),
    .may_have_landed = power_may_have_switched,
    .read = read_for_fence,
    .intercept = intercept_fence,
    .plan = plan_fence,
    .send = power_switch,
    .succeeded = go_on_to_taint,
};

const Step step_taint_fenced = {
    "taint-fenced",
    BIT(ACTION_TAINT),
    .reason = FENCED,
    .completes = ACTION_FENCE,
    .read = read_nodes_and_lease,
    .intercept = intercept_taint,
    .plan = plan_taint,
    .landed = intent_is_on_node,
};

const Step step_mark_fence = {
    STEP_MARK_FENCE,   BIT(ACTION_FENCE),           .read = read_nodes_and_lease, .intercept = intercept_fence,
    .plan = plan_mark, .landed = intent_is_on_node, .then = &step_fence,
};

/* A reboot by the BMC. The rule says whether a taint comes before the power-on. */
const Step step_mark_power_cycle = {
    STEP_MARK_POWER_CYCLE, BIT(ACTION_REBOOT),          .read = read_for_repair,   .intercept = intercept_fence,
    .plan = plan_mark,     .landed = intent_is_on_node, .then = &step_power_cycle,
};

const Step step_power_cycle = {
    "power-cycle",           BIT(ACTION_REBOOT),           .may_have_landed = power_may_have_switched,
    .read = read_for_repair, .intercept = intercept_fence, .plan = plan_fence,
    .send = power_switch,
};

const Step step_taint_rebooted = {
    STEP_TAINT_REBOOTED,          BIT(ACTION_TAINT),  .read = read_for_repair,
    .intercept = intercept_taint, .plan = plan_taint, .landed = intent_is_on_node,
};
