#include "judge/judge.h"

#include <stdio.h>

#include "base/text.h"
#include "judge/facts.h"
#include "judge/limits.h"
#include "judge/repair_copy.h"
#include "judge/witness.h"
#include "rules/repair.h"

typedef struct Evaluation {
    const Judge *judge;
    const View *source;
    JudgeOptions options;
    Facts facts;
} Evaluation;

static Lookup look_up(void *userdata, LookupQuery query) {
    const Evaluation *run = userdata;
    return lookups_get(run->judge->lookups, query, run->facts.object, run->options.reads);
}

static void guard(Evaluation *run, Verdict *verdict, Checks *checks) {
    Facts *facts = &run->facts;
    gather_for_guards(run->judge->cluster, run->source, facts);
    gather_consent(run->judge->cluster, verdict, run->options.quota_paid, facts);
    facts->look_up = run->options.no_lookups ? NULL : look_up;
    facts->look_up_userdata = run;
    facts->usage = witness_usage(run->judge->witness, verdict->policy);
    if (!facts->stale && verdict->policy && verdict->policy->object_uid)
        facts->stale = cluster_stale_policies(run->judge->cluster);

    /* In a mass failure, each of thousands of nodes would walk all the others. */
    bool walks = checks || !is_withheld_by_node_counts(facts, verdict);
    if (walks && as_node(facts->object) && action_does(verdict->action, CUTS_POWER | LEADS_TO_REBOOT))
        gather_same_machine(run->judge->cluster, run->source, facts);
    if (walks && action_does(verdict->action, LEADS_TO_REBOOT))
        gather_other_repair(run->source, facts);
    /* Who orders a repair knows of the pauses that there are. A later one stops it. */
    if (verdict->ordered && facts->pause &&
        facts->pause->since + (facts->now - cluster_wall(run->judge->cluster)) <= facts->node->repair.began + SECOND)
        facts->pause = NULL;

    if (!run->options.quota_paid)
        gather_limit(run->judge->cluster, verdict, facts);
    apply_guards(facts, verdict, checks);
}

/* Explain shows the guards of every policy that has found trouble, not only of the one that stands. */
static void explain_guards(Evaluation *run, Verdict verdict) {
    if (run->options.checks && (verdict.outcome == OUTCOME_WAITING || verdict.outcome == OUTCOME_DUE))
        guard(run, &verdict, run->options.checks);
}

static Verdict apply_policies(Evaluation *run, PolicyType type,
                              Verdict (*rule)(const Facts *, const Policy *, Checks *)) {
    const Cluster *cluster = run->judge->cluster;
    Verdict best = { .outcome = OUTCOME_IGNORED, .due = NEVER };
    Usec recheck = NEVER;

    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        if ((*policy)->type != type)
            continue;
        run->facts.usage = witness_usage(run->judge->witness, *policy);
        Verdict verdict = rule(&run->facts, *policy, run->options.checks);
        if (type == POLICY_CRASH_LOOP)
            apply_patience(&run->facts, &verdict, run->options.checks);
        verdict.dry_run = cluster_dry_run(cluster, *policy);
        explain_guards(run, verdict);
        recheck = MIN(recheck, verdict.recheck);
        if (verdict_outranks(&verdict, &best))
            best = verdict;
    }

    if (!best.policy)
        snprintf(best.finding, sizeof best.finding, "no [%s] section applies to this cluster", policy_type_name(type));
    best.recheck = recheck;
    return best;
}

bool record_is_of(const Record *record, const Policy *policy) {
    if (!policy)
        return !record->policy;
    /* A section and a CrashLoopPolicy can share a name. */
    return streq(policy->name, record->policy) && streq(policy->object_uid, record->detail.policy_uid);
}

/* A section that was renamed must not leave its workloads stopped. */
static const Policy *policy_of_hold(const Cluster *cluster, const Facts *facts) {
    const Record *hold = facts->memory->hold;
    const char *holder = workload_holder(as_workload(facts->object), facts->memory);
    const Policy *other = NULL;
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        if ((*policy)->type != POLICY_CRASH_LOOP)
            continue;
        if (hold ? record_is_of(hold, *policy) : streq(holder, (*policy)->name))
            return *policy;
        if ((!other || cluster_dry_run(cluster, other)) && crash_loop_covers(facts, *policy))
            other = *policy;
    }
    return other;
}

static Verdict without_policies(Evaluation *run, Verdict verdict) {
    const Cluster *cluster = run->judge->cluster;
    bool live = verdict.policy ? !cluster_dry_run(cluster, verdict.policy) : cluster_is_live(cluster);
    verdict.dry_run = !live && !(verdict.action == ACTION_UNTAINT && untaint_finishes_order(cluster, &run->facts));
    explain_guards(run, verdict);
    return verdict;
}

/* What a repair took away is brought back even when its rule is gone. */
static Verdict within_repair(Evaluation *run, Verdict (*rule)(const Facts *, const Policy *, Checks *)) {
    const Cluster *cluster = run->judge->cluster;
    const Policy *policy = repair_policy(cluster, run->facts.node);
    run->facts.repair.ordered = run->options.ordered || repair_is_ordered(cluster, run->facts.node);
    Verdict verdict = rule(&run->facts, policy, run->options.checks);
    bool orphan = !streq(policy->name, run->facts.node->repair.rule);
    const Selector *selector = policy->repair.node_label_selector;
    bool covered = !orphan && (!selector || selector_matches(selector, run->facts.node->object.labels));
    if (!covered && !run->facts.repair.ordered && as_node(run->facts.object))
        repair_lacks_rule(&run->facts, &verdict);
    if (run->facts.repair.ordered)
        verdict.dry_run = cluster->read_only;
    else
        verdict.dry_run = orphan && action_does(verdict.action, BRINGS_BACK | GIVES_UP)
                              ? !cluster_is_live(cluster)
                              : cluster_dry_run(cluster, policy);
    if (as_node(run->facts.object) && !run->facts.repair.known && !run->options.ordered)
        repair_is_unknown(&run->facts, &verdict);
    explain_guards(run, verdict);
    return verdict;
}

static Verdict judge_pod(Evaluation *run) {
    const Facts *facts = &run->facts;
    const Pod *pod = as_pod(facts->object);
    if (facts->node && repair_is_known(run->judge->cluster, facts->node) && node_is_fenced(facts->node) &&
        node_is_off(facts->node, &facts->node_memory) && pod->object.deleted && pod_is_stateful(pod) &&
        pod_is_workload(pod) && pod_detail(pod) && !pod_detail(pod)->finalizers) {
        Verdict verdict = within_repair(run, rule_pod_on_off_node);
        if (verdict.outcome == OUTCOME_DUE && !verdict.dry_run)
            return verdict;
    }
    return apply_policies(run, POLICY_STUCK_PODS, rule_stuck_pod);
}

static Verdict judge_node(Evaluation *run) {
    const Node *node = run->facts.node;
    if (node->repair.step && !node->object.deleted) {
        Verdict repair = within_repair(run, rule_repair_step);
        if (repair.outcome != OUTCOME_HELD || !node_is_unhealthy(node))
            return repair;
        /* A node under repair is not removed, but FenceAfter may still free the pods of one in quarantine. */
        Verdict fence = apply_policies(run, POLICY_NODES, rule_node);
        return fence.action == ACTION_FENCE && fence.outcome >= OUTCOME_WAITING ? fence : repair;
    }
    if (run->facts.removed_by && !cluster_dry_run(run->judge->cluster, run->facts.removed_by))
        return without_policies(run, rule_registered_node(&run->facts, run->options.checks));
    if (node->ready == READY_TRUE && labels_get(node->annotations, OFF_KEY))
        return without_policies(run, rule_returned_node(&run->facts, run->options.checks));

    Verdict removal = apply_policies(run, POLICY_NODES, rule_node);
    if (node->object.deleted || !cluster_has_policy(run->judge->cluster, POLICY_REPAIR))
        return removal;
    Verdict repair = apply_policies(run, POLICY_REPAIR, rule_repair);
    Verdict best = verdict_outranks(&repair, &removal) ? repair : removal;
    best.recheck = MIN(repair.recheck, removal.recheck);
    return best;
}

static Verdict apply_rules(Evaluation *run) {
    const Facts *facts = &run->facts;
    Checks *checks = run->options.checks;
    const Workload *workload = as_workload(facts->object);

    if (workload) {
        if (workload_is_held(workload, facts->memory))
            return without_policies(run, rule_held(facts, policy_of_hold(run->judge->cluster, facts), checks));
        return apply_policies(run, POLICY_CRASH_LOOP, rule_crash_loop);
    }
    return facts->object->kind == KIND_POD ? judge_pod(run) : judge_node(run);
}

/* What keeps this host from acting on a verdict that no guard withholds. */
static void note_host_obstacle(const Cluster *cluster, Verdict *verdict) {
    if (store_trouble(cluster->store))
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "nothing can be recorded, so nothing is done: %s",
                 store_trouble(cluster->store));
    else if (!cluster_leads(cluster))
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "this host does not hold the Lease");
}

/* A stale view may lack the very pods that are failing, so explain says that it is stale. */
static void note_stale_view(const Cluster *cluster, const Object *object, Verdict *verdict) {
    const char *stale = cluster_stale(cluster, kinds_behind(object->kind), object->namespace);
    if (stale)
        snprintf(verdict->finding, sizeof verdict->finding, "nothing is known to be wrong, but %s", stale);
}

static void guard_ahead(Evaluation *run, Verdict *verdict) {
    Verdict then = *verdict;
    then.outcome = OUTCOME_DUE;
    run->facts.now = verdict->due;
    guard(run, &then, NULL);
    /* The view may be current again by the time that the action is due. */
    if (then.outcome == OUTCOME_WITHHELD && then.guard != GUARD_STALE_VIEW)
        *verdict = then;
}

Verdict judge_object(const Judge *judge, const Object *object, JudgeOptions options) {
    const Cluster *cluster = judge->cluster;
    const View *source = options.fresh ? options.fresh : cluster->view;
    Evaluation run = { judge, source, options, gather_facts(cluster, source, object) };

    Verdict verdict = apply_rules(&run);
    if (verdict.outcome == OUTCOME_DUE)
        guard(&run, &verdict, NULL);
    else if (options.ahead && verdict.outcome == OUTCOME_WAITING && verdict.due != NEVER)
        guard_ahead(&run, &verdict);
    if (end_unstoppable_retry(&run.facts, &verdict))
        guard(&run, &verdict, NULL);
    if (as_node(object) && repair_turns_back(&run.facts, &verdict))
        guard(&run, &verdict, NULL);
    if (as_node(object))
        repair_tell_if_off(&run.facts, &verdict);
    if (verdict.outcome == OUTCOME_DUE && !verdict.dry_run)
        note_host_obstacle(cluster, &verdict);
    bool seems_podless = verdict.outcome == OUTCOME_IGNORED && as_workload(object) && !as_workload(object)->stopped &&
                         run.facts.replicas.count == 0 && options.checks && verdict.policy &&
                         crash_loop_covers(&run.facts, verdict.policy);
    if ((verdict.outcome == OUTCOME_HEALTHY || seems_podless) && options.checks && !options.fresh)
        note_stale_view(cluster, object, &verdict);
    replicas_done(&run.facts.replicas);
    return verdict;
}

Kubelet judge_kubelet(const Judge *judge, const Node *node, Reads *reads) {
    const Cluster *cluster = judge->cluster;
    Evaluation run = { judge, cluster->view, { .reads = reads }, gather_facts(cluster, cluster->view, &node->object) };
    run.facts.stale = cluster_stale(cluster, BIT(KIND_NODE), NULL);
    run.facts.look_up = look_up;
    run.facts.look_up_userdata = &run;
    return look_up_kubelet(&run.facts);
}

bool judge_covers(const Cluster *cluster, const Policy *policy, const Object *workload) {
    const Facts facts = { .now = cluster_now(cluster),
                          .object = workload,
                          .namespace = view_find(cluster->view, KIND_NAMESPACE, NULL, workload->namespace) };
    return crash_loop_covers(&facts, policy);
}
