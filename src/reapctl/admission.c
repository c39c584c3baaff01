/* The policy lists each difference between the old object and the new one, as in "~spec.template" or "+label:team",
 * and refuses those that Rights.changes lacks. So a field that Kubernetes adds later is refused too. */
#include "reapctl/admission.h"

#include "check/confinement.h"
#include "judge/allocations.h"
#include "reapctl/output.h"
#include "view/facts.h"

/* What the server sets or checks by itself, and the parts that are compared key by key. */
#define NO_CHANGE                                                                                                      \
    "^.(apiVersion|kind|metadata|spec|status|data|spec[.]taints|metadata[.](name|namespace|uid|creationTimestamp|"     \
    "generation|resourceVersion|managedFields|labels|annotations|finalizers))$"

/* People set these, not reapd. It only gives them back to a node. */
#define OPT_OUTS IGNORE_KEY "|" IGNORE_UNTIL_KEY "|" RESTART_THRESHOLD_KEY "|" DURATION_THRESHOLD_KEY

static const struct {
    const char *name, *prefix, *path;
    const char *item; /* for a list: how its item k is called */
} parts[] = {
    { "Top", "", "" },
    { "Metadata", "metadata.", ".?metadata" },
    { "Spec", "spec.", ".?spec" },
    { "Status", "status.", ".?status" },
    { "Data", "data.", ".?data" },
    { "Labels", "label:", ".?metadata.?labels" },
    { "Annotations", "annotation:", ".?metadata.?annotations" },
    { "Finalizers", "finalizer:", ".?metadata.?finalizers", "k" },
    { "Taints", "taint:", ".?spec.?taints", "k.key" },
};

/* Adds an alternative to a regular expression. No character of GLOB can end the CEL string that it stands in. */
static void add_glob(Buffer *regex, const char *start, const char *glob) {
    buffer_printf(regex, "%s%s", regex->size ? "|" : "", start);
    for (; *glob; glob++)
        if (strchr(ALPHANUMERIC "/:_-", *glob))
            buffer_add(regex, glob, 1);
        else
            buffer_add_text(regex, *glob == '.' ? "[.]" : *glob == '*' ? ".*" : ".");
}

static const char *allowed_changes(json_object *changes) {
    CLEANUP_STRV char **entries = NULL;
    json_object_object_foreach(changes, request, list) {
        CLEANUP_BUFFER Buffer regex = { 0 };
        json_object *each = NULL;
        JSON_FOREACH(each, list) {
            const char *change = json_object_get_string(each);
            bool has_sign = strchr("+-", *change);
            add_glob(&regex, has_sign ? textf("[%c]", *change) : ".", change + has_sign);
        }
        strv_addf(&entries, "'%s': '^(%s)$'", request, regex.data);
    }
    return textf("{%s}", (char *)until_exit(strv_join(entries, ", ")));
}

/* Whether c changes an opt-out, or an address by which a network plugin would route to a node. */
static const char *never_allowed(void) {
    CLEANUP_BUFFER Buffer listed = { 0 }, excepted = { 0 };
    for (const char *const *glob = annotations_of_others; *glob; glob++)
        if (!startswith(*glob, "reapd/"))
            add_glob(**glob == '!' ? &excepted : &listed, "", *glob + (**glob == '!'));
    return textf("c.matches('^.annotation:(" OPT_OUTS ")$') && !(request.resource.resource == 'nodes' && "
                 "c.startsWith('+')) || c.matches('(?i)^.annotation:(%s)$') && !c.matches('(?i)^.annotation:(%s)$')",
                 listed.data, excepted.data);
}

static void add_variable(json_object *variables, const char *name, const char *expression) {
    json_append(variables, JSON_STRINGS("name", name, "expression", expression));
}

static void add_variables(json_object *variables, const Rights *rights) {
    add_variable(variables, "request", "request.operation + ' ' + request.resource.resource");
    add_variable(variables, "allowed", allowed_changes(rights->changes));
    add_variable(variables, "newTop", "dyn(object)");
    add_variable(variables, "oldTop", "request.operation == 'CREATE' ? dyn({}) : dyn(oldObject)");

    CLEANUP_STRV char **lists = NULL;
    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts)) {
        const char *is = textf("variables.new%s", part->name), *was = textf("variables.old%s", part->name);
        const char *name = textf("'%s' + %s", part->prefix, or_else(part->item, "k"));
        const char *value = textf("%s.orValue(%s)", part->path, part->item ? "[]" : "{}");
        if (*part->path) {
            add_variable(variables, textf("new%s", part->name), textf("variables.newTop%s", value));
            add_variable(variables, textf("old%s", part->name), textf("variables.oldTop%s", value));
        }
        const char *altered =
            part->item ? "" : textf(" + %s.map(k, k in %s && %s[k] != %s[k], '~' + %s)", is, was, is, was, name);
        add_variable(variables, textf("changed%s", part->name),
                     textf("%s.map(k, !(k in %s), '+' + %s) + %s.map(k, !(k in %s), '-' + %s)%s", is, was, name, was,
                           is, name, altered));
        strv_addf(&lists, "variables.changed%s", part->name);
    }
    add_variable(variables, "changes",
                 textf("(%s).filter(c, !c.matches('" NO_CHANGE "'))", (char *)until_exit(strv_join(lists, " + "))));
    add_variable(variables, "unneeded",
                 "variables.changes.filter(c, !(variables.request in variables.allowed && "
                 "c.matches(variables.allowed[variables.request])))");
    add_variable(variables, "refused", textf("variables.unneeded + variables.changes.filter(c, %s)", never_allowed()));
}

static void add_validation(json_object *validations, const char *expression, const char *message, const char *detail) {
    json_append(validations, JSON_STRINGS("expression", expression, "reason", "Forbidden", "message", message,
                                          "messageExpression", detail));
}

/* A finalizer's name is a label key, so nothing in this list can end the CEL string. */
static const char *describe_refusal(const Rights *rights) {
    CLEANUP_BUFFER Buffer allowed = { 0 };
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(rights->changes, "UPDATE nodes"))
        buffer_printf(&allowed, "%s%s", allowed.size ? " " : "", json_object_get_string(each));
    return textf("'the account of reapd may not make these changes: ' + variables.refused.join(', ') + "
                 "('+finalizer:" TRIED_FINALIZER "' in variables.refused ? '" ALLOWED_ON_NODES "%s' : '')",
                 or_else(allowed.data, ""));
}

static json_object *words(const char *text) {
    CLEANUP_STRV char **list = strv_split(text, " ");
    return json_new_strv(list);
}

static json_object *add_rule(json_object *rules, const char *group, const char *resources, const char *operations) {
    json_object *rule = json_append(rules, JSON_STRINGS("scope", "*"));
    json_append(json_set(rule, "apiGroups", json_new_array()), json_new_string(group));
    json_set(rule, "apiVersions", words("*"));
    json_set(rule, "resources", words(resources));
    json_set(rule, "operations", words(operations));
    return rule;
}

/* Only what can run code, and what the account may write: a match costs the server a little, whoever asks. */
static void add_rules(json_object *rules, const Rights *rights) {
    add_rule(rules, "apps", "*", "CREATE UPDATE");
    add_rule(rules, "batch", "*", "CREATE UPDATE");
    add_rule(rules, "", "pods nodes", "CREATE UPDATE");
    if (json_get_array(rights->changes, "CREATE events"))
        add_rule(rules, "", "events", "CREATE");
    ARRAY_FOREACH(right, rights->items, rights->count)
        if (streq(right->verb, "update") && right->name) {
            add_rule(rules, right->group, right->resource, "CREATE");
            json_set(add_rule(rules, right->group, right->resource, "UPDATE"), "resourceNames", words(right->name));
        }
}

json_object *admission_policy_spec(const char *user, const Rights *rights) {
    json_object *spec = JSON_STRINGS("failurePolicy", "Fail");
    add_rules(json_set(json_set(spec, "matchConstraints", json_new_object()), "resourceRules", json_new_array()),
              rights);
    json_append(json_set(spec, "matchConditions", json_new_array()),
                JSON_STRINGS("name", "only-this-account", "expression",
                             textf("has(request.userInfo.username) && request.userInfo.username == '%s'", user)));
    add_variables(json_set(spec, "variables", json_new_array()), rights);

    json_object *validations = json_set(spec, "validations", json_new_array());
    add_validation(validations, "variables.request in variables.allowed", "reapd's account may not do this",
                   "'the account of reapd may not ' + variables.request");
    add_validation(validations, "size(variables.refused) == 0", "reapd's account may not make these changes",
                   describe_refusal(rights));
    add_validation(validations,
                   "!(request.resource.resource in ['leases', 'configmaps']) || object.metadata.name == 'reapd'",
                   "the account of reapd may only write the Lease and the ConfigMap named reapd", NULL);
    add_validation(
        validations,
        "request.resource.resource != 'events' || object.metadata.name.startsWith('reapd.') && "
        "variables.newTop.source == {'component': 'reapd'} && variables.newTop.reportingComponent == 'reapd'",
        "the account of reapd may only post Events in its own name", NULL);
    return spec;
}
