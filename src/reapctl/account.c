#include "reapctl/account.h"

#include "check/rights.h"

Account account_from_flags(const Invocation *invocation, Account earlier) {
    const char *namespace = or_else(invocation->namespace, or_else(earlier.namespace, ACCOUNT_NAMESPACE));
    const char *name = or_else(flag_value(invocation, "account"), or_else(earlier.name, ACCOUNT_NAME));
    if (!valid_dns_label(name) || !valid_dns_label(namespace))
        usage_error(invocation, "\"%s\" cannot be the name of an account; use lower-case letters, digits and -", name);
    return (Account){ namespace, name };
}

static json_object *manifest_new(const Account *account, const char *api_version, const char *kind,
                                 const char *namespace, const char *name) {
    json_object *manifest = JSON_STRINGS("apiVersion", api_version, "kind", kind);
    json_object *metadata = json_set(manifest, "metadata", JSON_STRINGS("name", name, "namespace", namespace));
    json_set(metadata, "labels", JSON_STRINGS(ACCOUNT_LABEL, account->name, NAMESPACE_LABEL, account->namespace));
    return manifest;
}

json_object *account_secret(const Account *account) {
    json_object *secret = manifest_new(account, "v1", "Secret", account->namespace, textf("%s-token", account->name));
    json_set(json_get_object(secret, "metadata"), "annotations",
             JSON_STRINGS("kubernetes.io/service-account.name", account->name));
    json_set_string(secret, "type", "kubernetes.io/service-account-token");
    return secret;
}

/* NOLINTNEXTLINE(misc-no-recursion): WANTED is one of reapd's own manifests, so the depth is fixed. */
bool json_contains(json_object *present, json_object *wanted) {
    if (!json_object_is_type(wanted, json_type_object))
        return json_object_equal(present, wanted);
    json_object_object_foreach(wanted, key, value) {
        if (!json_contains(json_object_object_get(present, key), value))
            return false;
    }
    return true;
}

static void set_list_of_one(json_object *rule, const char *key, const char *text) {
    if (text)
        json_append(json_set(rule, key, json_new_array()), json_new_string(text));
}

/* Rights on the same objects share a rule. */
static void add_right(json_object *rules, const Right *right) {
    CLEANUP_JSON json_object *wanted = json_new_object();
    set_list_of_one(wanted, "apiGroups", right->group);
    set_list_of_one(wanted, "resources", right->resource);
    set_list_of_one(wanted, "resourceNames", right->name);
    json_object *rule = NULL;
    JSON_FOREACH(rule, rules)
        if (json_contains(rule, wanted) && !json_get_array(rule, "resourceNames") == !right->name) {
            json_append(json_get_array(rule, "verbs"), json_new_string(right->verb));
            return;
        }
    set_list_of_one(json_append(rules, MOVE(wanted)), "verbs", right->verb);
}

static void add_role(json_object *manifests, const Account *account, const char *namespace, json_object *rules) {
    bool usual = streq(account->name, ACCOUNT_NAME) && streq(account->namespace, ACCOUNT_NAMESPACE);
    CLEANUP_FREE char *name = usual ? xstrdup("reapd") : xasprintf("reapd:%s:%s", account->namespace, account->name);
    const char *kind = namespace ? "Role" : "ClusterRole";
    json_set(json_append(manifests, manifest_new(account, RBAC_VERSION, kind, namespace, name)), "rules", rules);

    json_object *binding =
        json_append(manifests, manifest_new(account, RBAC_VERSION, namespace ? "RoleBinding" : "ClusterRoleBinding",
                                            namespace, name));
    json_set(binding, "roleRef", JSON_STRINGS("apiGroup", "rbac.authorization.k8s.io", "kind", kind, "name", name));
    json_append(json_set(binding, "subjects", json_new_array()),
                JSON_STRINGS("kind", "ServiceAccount", "name", account->name, "namespace", account->namespace));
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
        add_right(rules ? rules : json_set(by_namespace, place, json_new_array()), right);
    }

    json_object *manifests = json_new_array();
    json_object *service_account = manifest_new(account, "v1", "ServiceAccount", account->namespace, account->name);
    json_set_bool(json_append(manifests, service_account), "automountServiceAccountToken", false);
    json_object_object_foreach(by_namespace, namespace, rules)
        add_role(manifests, account, or_else(namespace, NULL), json_object_get(rules));
    return manifests;
}
