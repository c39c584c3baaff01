/* [StuckPods]: force-delete a pod that has outlived its deadline. */
#include "rules/trial.h"

static void check_owner(Trial *trial, const Object *pod, char *const *kinds) {
    const char *kind = pod->owner ? pod->owner->kind : NULL;
    bool passed = !strv_length(kinds) || strv_contains(kinds, kind);
    CLEANUP_FREE char *limit = trial->checks ? strv_join(kinds, " ") : NULL;
    trial_check(trial, passed, OUTCOME_IGNORED, "OwnerKinds", or_else(limit, "any"), "its controller is %s%s",
                or_else(kind, "absent"), passed ? "" : ", which OwnerKinds does not admit");
}

static void check_regex(Trial *trial, const char *name, const Regex *regex, bool must_match, const char *namespace) {
    if (!regex)
        return;
    int matches = regex_match(regex, namespace);
    const char *verb = matches ? "matches" : "does not match";
    trial_check(trial, matches == (int)must_match, OUTCOME_IGNORED, name, regex_text(regex), "namespace %s %s %s",
                namespace, matches < 0 ? "takes too long to match against" : verb, name);
}

Verdict rule_stuck_pod(const Facts *facts, const Policy *policy, Checks *checks) {
    const StuckPodsSettings *settings = &policy->stuck_pods;
    const Object *pod = facts->object;
    Trial trial = trial_begin(policy, ACTION_FORCE_DELETE, checks);

    trial_check(&trial, pod->deleted, OUTCOME_HEALTHY, "terminating", NULL, "it is %sTerminating",
                pod->deleted ? "" : "not ");
    check_owner(&trial, pod, settings->owner_kinds);
    if (pod->deleted) /* the view has no labels of other pods */
        trial_selector(&trial, "PodExcludeSelector", settings->pod_exclude_selector, false, pod);
    check_regex(&trial, "NamespaceExcludeRegex", settings->namespace_exclude_regex, false, pod->namespace);
    trial_selector(&trial, "NamespaceExcludeSelector", settings->namespace_exclude_selector, false, facts->namespace);
    check_regex(&trial, "NamespaceIncludeRegex", settings->namespace_include_regex, true, pod->namespace);
    trial_selector(&trial, "NamespaceIncludeSelector", settings->namespace_include_selector, true, facts->namespace);
    trial_opt_out(&trial, facts);
    if (!pod->deleted)
        return trial.verdict;

    /* deletionTimestamp already includes the pod's own grace period. */
    Usec deadline = usec_of(pod->deleted);
    Usec due = usec_add(deadline, settings->extra_grace);
    CLEANUP_FREE char *state =
        facts->now < deadline
            ? xasprintf("Terminating, with its deadline in %s", format_age(facts->now, deadline).text)
            : xasprintf("Terminating for %s past its deadline", format_age(deadline, facts->now).text);
    trial_check(&trial, facts->now >= due, OUTCOME_DUE, "ExtraGrace", format_duration(settings->extra_grace).text, "%s",
                state);
    trial.verdict.reason = "stuck-terminating";
    return trial_end(&trial, due, facts->now, "%s", state);
}
