#include "reapctl/account.h"

#include "base/text.h"
#include "check/rights.h"

#define NAMESPACE_LABEL "reapd/account-namespace"

int account_from_flags(const Invocation *invocation, Account *account) {
    account->namespace = or_else(invocation->namespace, or_else(account->namespace, ACCOUNT_NAMESPACE));
    account->name = or_else(flag_value(invocation, "account"), or_else(account->name, ACCOUNT_NAME));
    if (!valid_dns_label(account->name) || !valid_dns_label(account->namespace))
        return usage_error(invocation, "\"%s\" cannot be the name of an account; use lower-case letters, digits and -",
                           account->name);
    return 0;
}

char *account_selector(const Account *account) {
    return xasprintf(ACCOUNT_LABEL "=%s," NAMESPACE_LABEL "=%s", account->name, account->namespace);
}

static json_object *manifest_new(const Account *account, const char *api_version, const char *kind,
                                 const char *namespace, const char *name) {
    json_object *manifest = json_new_object();
    json_set_string(manifest, "apiVersion", api_version);
    json_set_string(manifest, "kind", kind);
    json_object *metadata = json_set(manifest, "metadata", json_new_object());
    json_set_string(metadata, "name", name);
    if (namespace)
        json_set_string(metadata, "namespace", namespace);
    json_object *labels = json_set(metadata, "labels", json_new_object());
    json_set_string(labels, ACCOUNT_LABEL, account->name);
    json_set_string(labels, NAMESPACE_LABEL, account->namespace);
    return manifest;
}

json_object *account_secret(const Account *account) {
    CLEANUP_FREE char *name = xasprintf("%s-token", account->name);
    json_object *secret = manifest_new(account, "v1", "Secret", account->namespace, name);
    json_object *annotations = json_set(json_get_object(secret, "metadata"), "annotations", json_new_object());
    json_set_string(annotations, "kubernetes.io/service-account.name", account->name);
    json_set_string(secret, "type", "kubernetes.io/service-account-token");
    return secret;
}

static json_object *list_of(const char *text) {
    json_object *list = json_new_array();
    json_append(list, json_new_string(text));
    return list;
}

static const char *only_item(json_object *rule, const char *key) {
    json_object *list = json_get_array(rule, key);
    return list ? json_object_get_string(json_object_array_get_idx(list, 0)) : NULL;
}

static json_object *rule_for(json_object *rules, const Right *right) {
    json_object *rule = NULL;
    JSON_FOREACH(rule, rules)
        if (streq(only_item(rule, "apiGroups"), right->group) && streq(only_item(rule, "resources"), right->resource) &&
            streq(only_item(rule, "resourceNames"), right->name))
            return rule;

    rule = json_append(rules, json_new_object());
    json_set(rule, "apiGroups", list_of(right->group));
    json_set(rule, "resources", list_of(right->resource));
    if (right->name)
        json_set(rule, "resourceNames", list_of(right->name));
    json_set(rule, "verbs", json_new_array());
    return rule;
}

static void add_role(json_object *manifests, const Account *account, const char *namespace, json_object *rules) {
    bool usual = streq(account->name, ACCOUNT_NAME) && streq(account->namespace, ACCOUNT_NAMESPACE);
    CLEANUP_FREE char *name = usual ? xstrdup("reapd") : xasprintf("reapd:%s:%s", account->namespace, account->name);
    const char *kind = namespace ? "Role" : "ClusterRole";
    json_set(json_append(manifests, manifest_new(account, RBAC_VERSION, kind, namespace, name)), "rules", rules);

    json_object *binding =
        json_append(manifests, manifest_new(account, RBAC_VERSION, namespace ? "RoleBinding" : "ClusterRoleBinding",
                                            namespace, name));
    json_object *role = json_set(binding, "roleRef", json_new_object());
    json_set_string(role, "apiGroup", "rbac.authorization.k8s.io");
    json_set_string(role, "kind", kind);
    json_set_string(role, "name", name);
    json_object *subject = json_append(json_set(binding, "subjects", json_new_array()), json_new_object());
    json_set_string(subject, "kind", "ServiceAccount");
    json_set_string(subject, "name", account->name);
    json_set_string(subject, "namespace", account->namespace);
}

json_object *account_manifests(const Account *account, const Config *config, const ClusterConfig *cluster,
                               bool read_only) {
    CLEANUP(rights_done) Rights rights = rights_needed(config, cluster);
    CLEANUP_JSON json_object *by_namespace = json_new_object();
    ARRAY_FOREACH(right, rights.items, rights.count) {
        if (read_only && right->need != NEED_TO_READ)
            continue;
        const char *place = or_else(right->namespace, "");
        json_object *rules = json_get_array(by_namespace, place);
        json_object *rule = rule_for(rules ? rules : json_set(by_namespace, place, json_new_array()), right);
        json_append(json_get_array(rule, "verbs"), json_new_string(right->verb));
    }

    json_object *manifests = json_new_array();
    json_object *service_account = manifest_new(account, "v1", "ServiceAccount", account->namespace, account->name);
    json_set_bool(json_append(manifests, service_account), "automountServiceAccountToken", false);
    json_object_object_foreach(by_namespace, namespace, rules)
        add_role(manifests, account, or_else(namespace, NULL), json_object_get(rules));
    return manifests;
}
