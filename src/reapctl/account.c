#include "reapctl/account.h"

#include <ctype.h>

#include "base/file.h"
#include "base/host.h"
#include "base/uid.h"
#include "reapctl/admission.h"

Account account_from_flags(const Invocation *invocation, Account earlier) {
    const char *namespace = or_else(invocation->namespace, or_else(earlier.namespace, ACCOUNT_NAMESPACE));
    const char *name = or_else(flag_value(invocation, "account"), or_else(earlier.name, ACCOUNT_NAME));
    if (!valid_dns_label(name) || !valid_dns_label(namespace))
        usage_error(invocation, "\"%s\" cannot be the name of an account; use lower-case letters, digits and -", name);

    bool read_only = flag_given(invocation, "read-only"), unconfined = flag_given(invocation, "unconfined");
    bool writes = flag_given(invocation, "read-write") || unconfined;
    if (read_only && writes)
        usage_error(invocation, "--read-only goes with neither --read-write nor --unconfined");
    read_only |= !writes && streq(earlier.access, ACCESS_READ_ONLY);
    return (Account){ namespace, name,
                      read_only    ? ACCESS_READ_ONLY
                      : unconfined ? ACCESS_UNCONFINED
                                   : ACCESS_CONFINED };
}

const char *account_name_for_host(const Config *config) {
    CLEANUP_FREE char *machine = NULL;
    struct utsname host = host_name();
    (void)file_read_text("/etc/machine-id", 64, &machine, NULL);
    Uid digest = uid_parse(textf("%s %s %s", host.nodename, or_else(machine, ""), config->daemon.state_directory));

    host.nodename[MIN(strcspn(host.nodename, "."), 32U)] = '\0';
    for (char *letter = host.nodename; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? (char)tolower((unsigned char)*letter) : '-';
    return textf(ACCOUNT_NAME "-%s-%.6s", host.nodename, format_uid(digest).text);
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

static void add_admission_policy(json_object *manifests, const Account *account, const Rights *rights) {
    const char *name = textf("reapd.%s.%s", account->namespace, account->name);
    const char *user = textf("system:serviceaccount:%s:%s", account->namespace, account->name);
    json_set(json_append(manifests, manifest_new(account, ADMISSION_VERSION, ADMISSION_POLICY, NULL, name)), "spec",
             admission_policy_spec(user, rights));
    json_object *binding = manifest_new(account, ADMISSION_VERSION, ADMISSION_POLICY "Binding", NULL, name);
    set_list_of_one(json_set(json_append(manifests, binding), "spec", JSON_STRINGS("policyName", name)),
                    "validationActions", "Deny");
}

json_object *account_service_account(const Account *account) {
    json_object *manifest = manifest_new(account, "v1", "ServiceAccount", account->namespace, account->name);
    json_set_bool(manifest, "automountServiceAccountToken", false);
    return manifest;
}

static bool is_write(const char *verb) {
    return !word_in(verb, "get list watch");
}

bool manifests_grant_writes(json_object *manifests) {
    json_object *manifest = NULL, *rule = NULL, *verb = NULL;
    JSON_FOREACH(manifest, manifests)
        JSON_FOREACH(rule, json_get_array(manifest, "rules"))
            JSON_FOREACH(verb, json_get_array(rule, "verbs"))
                if (is_write(or_else(json_object_get_string(verb), "")))
                    return true;
    return false;
}

json_object *account_manifests(const Account *account, const Config *config, const ClusterConfig *cluster) {
    CLEANUP(rights_done) Rights rights = rights_needed(config, cluster);
    CLEANUP_JSON json_object *by_namespace = json_new_object();
    bool writes = false;
    ARRAY_FOREACH(right, rights.items, rights.count) {
        if (streq(account->access, ACCESS_READ_ONLY) && right->need != NEED_TO_READ)
            continue;
        const char *place = or_else(right->namespace, "");
        json_object *rules = json_get_array(by_namespace, place);
        add_right(rules ? rules : json_set(by_namespace, place, json_new_array()), right);
        writes |= is_write(right->verb);
    }

    json_object *manifests = json_new_array();
    json_append(manifests, account_service_account(account));
    if (writes && streq(account->access, ACCESS_CONFINED))
        add_admission_policy(manifests, account, &rights);
    json_object_object_foreach(by_namespace, namespace, rules)
        add_role(manifests, account, or_else(namespace, NULL), json_object_get(rules));
    return manifests;
}
