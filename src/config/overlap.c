/* overlap.c: a rule that never decides, because a stricter one takes every object first. */
#include "base/text.h"
#include "config/draft.h"

/* Each rule is compared with every other. */
#define RULES_COMPARED 1000

/* What the shipped rules exclude. Another rule is rarely meant for these, unless it names them. */
#define INFRASTRUCTURE                                                                                                 \
    "longhorn-system openebs piraeus-datastore rook-ceph local-path-storage argocd flux-system cattle-fleet-system "   \
    "metallb-system ingress-nginx traefik calico-system tigera-operator kube-flannel"

static int64_t number_of(const Setting *setting, const Policy *policy) {
    const void *field = (const char *)policy + setting->offset;
    if (setting->type == VALUE_BOOL)
        return *(const bool *)field;
    return setting->type == VALUE_CHOICE ? *(const unsigned *)field : *(const int64_t *)field;
}

static bool has_all(char *const *list, char *const *wanted) {
    STRV_FOREACH(word, wanted)
        if (!strv_contains(list, *word))
            return false;
    return true;
}

/* Whether selector A has every term of B. A set such as (a,b) has commas of its own, so then the order must match. */
static bool is_narrower(const char *a, const char *b) {
    CLEANUP_FREE char *whole = xasprintf(",%s,", a), *part = xasprintf(",%s,", b);
    CLEANUP_STRV char **terms = strv_split(a, ","), **wanted = strv_split(b, ",");
    return strstr(whole, part) || (wanted && !strchr(a, '(') && has_all(terms, wanted));
}

static bool asks_for_namespace(const Policy *policy, const char *name) {
    if (policy->type == POLICY_CRASH_LOOP)
        return strstr(selector_text(policy->crash_loop.namespace_selector), name);
    const Regex *regex = policy->stuck_pods.namespace_include_regex;
    return strstr(selector_text(policy->stuck_pods.namespace_include_selector), name) ||
           (regex && regex_match(regex, name) != 0);
}

static bool is_as_strict_in(const Setting *setting, const Policy *a, const Policy *b) {
    ValueType type = setting->type;
    bool inverse = setting->strictness == STRICT_INVERSE;
    if (setting->strictness == STRICT_NEVER)
        return true;
    if (type == VALUE_BOOL || type == VALUE_CHOICE || type == VALUE_COUNT || type == VALUE_DURATION ||
        type == VALUE_DELAY)
        return number_of(setting, inverse ? b : a) <= number_of(setting, inverse ? a : b);

    CLEANUP_FREE char *text = setting_format(setting, a), *other_text = setting_format(setting, b);
    /* An expression that lists names is taken as that list. */
    CLEANUP_STRV char **words = strv_split(text, " ^(|)$"), **others = strv_split(other_text, " ^(|)$");
    if (inverse && type != VALUE_SELECTOR) {
        STRV_FOREACH(name, words)
            if (!strv_contains(others, *name) && (!word_in(*name, INFRASTRUCTURE) || asks_for_namespace(b, *name)))
                return false;
        return true;
    }
    if (streq(setting->key, "OwnerKinds")) /* the empty list is every kind */
        return !words || (others && has_all(words, others));
    if (type == VALUE_LIST || type == VALUE_MASK)
        return has_all(words, others);
    if (type == VALUE_SELECTOR && *text)
        return inverse ? is_narrower(text, other_text) : is_narrower(other_text, text);
    return streq(text, other_text) || !*text;
}

/* Whether A finds due all that B does, and no later. */
static bool is_as_strict(const Policy *a, const Policy *b) {
    if (a->type != b->type || (a->clusters && !b->clusters))
        return false;
    STRV_FOREACH(cluster, b->clusters)
        if (!strv_contains(a->clusters, *cluster) && !config_names_cluster(a->clusters, *cluster))
            return false;
    for (const Setting *setting = NULL; (setting = setting_next(policy_section(a->type), setting));)
        if (!is_as_strict_in(setting, a, b))
            return false;
    return true;
}

/* When both are due, as in verdict_outranks. A is as strict as B. */
static bool comes_first(const Policy *a, const Policy *b) {
    const CrashLoopSettings *x = &a->crash_loop, *y = &b->crash_loop;
    bool differs =
        a->type == POLICY_CRASH_LOOP &&
        (x->restart_threshold != y->restart_threshold || x->duration_threshold != y->duration_threshold ||
         x->all_replicas_failing != y->all_replicas_failing || x->failure_correlation != y->failure_correlation);
    return a->dry_run != b->dry_run || differs || strcmp(a->name, b->name) < 0;
}

static bool always_wins(const Policy *a, const Policy *b) {
    /* What a guard keeps from A, a B that lifts the guard can still take. */
    return is_as_strict(a, b) && (comes_first(a, b) || (!(b->allow & ~a->allow) && !is_as_strict(b, a)));
}

void draft_review_overlaps(Draft *draft) {
    CLEANUP_FREE const Section **rules = NULL;
    size_t count = 0;
    ARRAY_FOREACH(section, draft->sections, draft->n_sections)
        if (section_is_rule((*section)->type) && (*section)->fields.policy.enabled && count < RULES_COMPARED)
            *APPEND(rules, count) = *section;

    ARRAY_FOREACH(loser, rules, count)
        ARRAY_FOREACH(winner, rules, count)
            if (winner != loser && always_wins(&(*winner)->fields.policy, &(*loser)->fields.policy)) {
                draft_warn(draft, (*loser)->place,
                           "[%s] can never decide where [%s] applies too, because that one is at least as strict and "
                           "always wins. To make an exception, exclude those objects from [%s]",
                           (*loser)->title, (*winner)->title, (*winner)->title);
                break;
            }
}
