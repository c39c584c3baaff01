#include "act/judge.h"

#include <stdio.h>

#include "act/facts.h"
#include "act/fence_facts.h"
#include "act/limits.h"
#include "act/witness.h"
#include "base/text.h"

typedef struct Hearing {
    const Cluster *cluster;
    const View *source;
    JudgeOptions options;
    Facts facts;
} Hearing;

static Lookup look_up(void *userdata, LookupQuery query) {
    const Hearing *hearing = userdata;
    return lookups_get(hearing->cluster->lookups, query, hearing->facts.object, hearing->options.reads);
}

static void guard(Hearing *hearing, Verdict *verdict, Checks *checks) {
    Facts *facts = &hearing->facts;
    gather_for_guards(hearing->cluster, hearing->source, facts);
    facts->look_up = look_up;
    facts->look_up_userdata = hearing;
    facts->testimony = witness_testimony(hearing->cluster->witness, verdict->policy);
    if (!facts->stale && verdict->policy && verdict->policy->object_uid)
        facts->stale = cluster_stale_policies(hearing->cluster);

    if (!hearing->options.quota_paid)
        gather_limit(hearing->cluster, verdict, facts);
    apply_guards(facts, verdict, checks);
}

/* Explain shows the guards of every policy that has found trouble, not only of the one that stands. */
static void explain_guards(Hearing *hearing, Verdict verdict) {
    if (hearing->options.checks && (verdict.outcome == OUTCOME_WAITING || verdict.outcome == OUTCOME_DUE))
        guard(hearing, &verdict, hearing->options.checks);
}

static Verdict hear_policies(Hearing *hearing, PolicyType type,
                             Verdict (*rule)(const Facts *, const Policy *, Checks *)) {
    const Cluster *cluster = hearing->cluster;
    Verdict best = { .outcome = OUTCOME_IGNORED, .due = NEVER };
    Usec recheck = NEVER;

    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        if ((*policy)->type != type)
            continue;
        hearing->facts.testimony = witness_testimony(cluster->witness, *policy);
        Verdict verdict = rule(&hearing->facts, *policy, hearing->options.checks);
        verdict.dry_run = cluster_dry_run(cluster, *policy);
        explain_guards(hearing, verdict);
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

static const Policy *policy_of_hold(const Cluster *cluster, const Record *hold) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP && record_is_of(hold, *policy))
            return *policy;
    return NULL;
}

static Verdict hear_alone(Hearing *hearing, Verdict verdict) {
    verdict.dry_run = cluster_dry_run(hearing->cluster, verdict.policy) &&
                      !(verdict.action == ACTION_UNTAINT && untaint_finishes_order(hearing->cluster, &hearing->facts));
    explain_guards(hearing, verdict);
    return verdict;
}

static Verdict hear(Hearing *hearing) {
    const Facts *facts = &hearing->facts;
    Checks *checks = hearing->options.checks;
    const Workload *workload = as_workload(facts->object);

    if (workload) {
        const Record *hold = facts->memory->hold;
        if (workload_is_held(workload, facts->memory))
            return hear_alone(hearing, rule_held(facts, hold ? policy_of_hold(hearing->cluster, hold) : NULL, checks));
        return hear_policies(hearing, POLICY_CRASH_LOOP, rule_crash_loop);
    }
    if (facts->object->kind == KIND_POD)
        return hear_policies(hearing, POLICY_STUCK_PODS, rule_stuck_pod);
    if (facts->node->ready == READY_TRUE && labels_get(facts->node->annotations, OFF_KEY))
        return hear_alone(hearing, rule_returned_node(facts, checks));
    return hear_policies(hearing, POLICY_NODES, rule_node);
}

/* What keeps this host from acting on a verdict that no guard withholds. */
static void note_hindrance(const Cluster *cluster, Verdict *verdict) {
    if (store_trouble(cluster->store))
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "nothing can be recorded, so nothing is done: %s",
                 store_trouble(cluster->store));
    else if (!cluster_leads(cluster))
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "this host does not hold the Lease");
}

/* The pods that are failing may be just those that the view lacks. */
static void doubt_health(const Cluster *cluster, const Object *object, Verdict *verdict) {
    const char *stale = cluster_stale(cluster, kinds_behind(object->kind), object->namespace);
    if (stale)
        snprintf(verdict->finding, sizeof verdict->finding, "nothing is known to be wrong, but %s", stale);
}

static void guard_ahead(Hearing *hearing, Verdict *verdict) {
    Verdict then = *verdict;
    then.outcome = OUTCOME_DUE;
    hearing->facts.now = verdict->due;
    guard(hearing, &then, NULL);
    /* A view that is stale now says nothing about then. */
    if (then.outcome == OUTCOME_WITHHELD && then.guard != GUARD_STALE_VIEW)
        *verdict = then;
}

Verdict judge(const Cluster *cluster, const Object *object, JudgeOptions options) {
    const View *source = options.fresh ? options.fresh : cluster->view;
    Hearing hearing = { cluster, source, options, gather_facts(cluster, source, object) };

    Verdict verdict = hear(&hearing);
    if (verdict.outcome == OUTCOME_DUE)
        guard(&hearing, &verdict, NULL);
    else if (options.ahead && verdict.outcome == OUTCOME_WAITING && verdict.due != NEVER)
        guard_ahead(&hearing, &verdict);
    if (verdict.outcome == OUTCOME_DUE && !verdict.dry_run)
        note_hindrance(cluster, &verdict);
    if (verdict.outcome == OUTCOME_HEALTHY && options.checks && !options.fresh)
        doubt_health(cluster, object, &verdict);
    replicas_done(&hearing.facts.replicas);
    return verdict;
}

Kubelet judge_kubelet(const Cluster *cluster, const Node *node, Reads *reads) {
    Hearing hearing = {
        cluster, cluster->view, { .reads = reads }, gather_facts(cluster, cluster->view, &node->object)
    };
    hearing.facts.stale = cluster_stale(cluster, BIT(KIND_NODE), NULL);
    hearing.facts.look_up = look_up;
    hearing.facts.look_up_userdata = &hearing;
    return look_up_kubelet(&hearing.facts);
}

bool judge_covers(const Cluster *cluster, const Policy *policy, const Object *workload) {
    const Facts facts = { .object = workload,
                          .namespace = view_find(cluster->view, KIND_NAMESPACE, NULL, workload->namespace) };
    return crash_loop_covers(&facts, policy);
}
