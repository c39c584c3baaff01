/* [StuckPods]: force-delete a pod that has outlived its deadline. */
#include "rules/checklist.h"

static void check_owner(Checklist *list, const Object *pod, char *const *kinds) {
    const char *kind = pod->owner ? pod->owner->kind : NULL;
    bool passed = !strv_length(kinds) || strv_contains(kinds, kind);
    CLEANUP_FREE char *limit = list->checks ? strv_join(kinds, " ") : NULL;
    check_that(list, passed, OUTCOME_IGNORED, "OwnerKinds", or_else(limit, "any"), "its controller is %s%s",
               or_else(kind, "absent"), passed ? "" : ", which OwnerKinds does not admit");
}

static void check_regex(Checklist *list, const char *name, const Regex *regex, bool must_match, const char *namespace) {
    if (!regex)
        return;
    int matches = regex_match(regex, namespace);
    const char *verb = matches ? "matches" : "does not match";
    check_that(list, matches == (int)must_match, OUTCOME_IGNORED, name, regex_text(regex), "namespace %s %s %s",
               namespace, matches < 0 ? "takes too long to match against" : verb, name);
}

Verdict rule_stuck_pod(const Facts *facts, const Policy *policy, Checks *checks) {
    const StuckPodsSettings *settings = &policy->stuck_pods;
    const Object *pod = facts->object;
    Checklist list = checklist_begin(facts, policy, ACTION_FORCE_DELETE, checks);

    check_that(&list, pod->deleted, OUTCOME_HEALTHY, "terminating", NULL, "it is %sTerminating",
               pod->deleted ? "" : "not ");
    check_owner(&list, pod, settings->owner_kinds);
    if (pod->deleted) /* the view has no labels of other pods */
        check_selector(&list, "PodExcludeSelector", settings->pod_exclude_selector, false, pod);
    check_regex(&list, "NamespaceExcludeRegex", settings->namespace_exclude_regex, false, pod->namespace);
    check_selector(&list, "NamespaceExcludeSelector", settings->namespace_exclude_selector, false, facts->namespace);
    check_regex(&list, "NamespaceIncludeRegex", settings->namespace_include_regex, true, pod->namespace);
    check_selector(&list, "NamespaceIncludeSelector", settings->namespace_include_selector, true, facts->namespace);
    check_opt_out(&list);
    if (!pod->deleted)
        return list.verdict;

    /* deletionTimestamp already includes the pod's own grace period. */
    Usec deadline = usec_of(pod->deleted);
    CLEANUP_FREE char *state =
        facts->now < deadline
            ? xasprintf("Terminating, with its deadline in %s", format_age(facts->now, deadline).text)
            : xasprintf("Terminating for %s past its deadline", format_age(deadline, facts->now).text);
    Usec due = check_wait(&list, "ExtraGrace", deadline, settings->extra_grace, "%s", state);
    list.verdict.reason = "stuck-terminating";
    return checklist_end(&list, due, "%s", state);
}
