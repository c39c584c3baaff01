/* reapctl unenroll. It asks the cluster what is held, so it needs neither the daemon nor an account that works. */
#include <errno.h>
#include <unistd.h>

#include "reapctl/admin.h"
#include "reapctl/connection.h"
#include "reapctl/enrolment.h"
#include "reapctl/orders.h"
#include "rules/rules.h"

#define PAGE "?limit=50&continue="

/* In words, or NULL if reapd does not hold it. */
static const char *state_of(Kind kind, json_object *object) {
    json_object *annotations = json_get_object(json_get_object(object, "metadata"), "annotations");
    json_object *spec = json_get_object(object, "spec");
    if (kind == KIND_NODE && json_get_string(annotations, OFF_KEY))
        return "out of service";
    if (kind == KIND_NODE && json_get_string(annotations, REPAIR_KEY))
        return "under repair";
    if (!json_get_string(annotations, INTENT_KEY) && !json_get_string(annotations, MARK_AT_KEY))
        return NULL;
    if (kind == KIND_NODE)
        return json_get_bool(spec, "unschedulable") ? "cordoned" : NULL;
    const char *running = json_get_string(annotations, MARK_RETRY_STARTED_KEY) ? "being retried" : NULL;
    if (kind_is(kind, SUSPENDED))
        return json_get_bool(spec, kind_info(kind)->stop_key) ? "suspended" : running;
    return json_get_integer(spec, kind_info(kind)->stop_key, 1) == 0 ? "scaled down" : running;
}

static void add_held(json_object *outcome, KubeClient *admin, Kind kind, const char *namespace) {
    const char *path = until_exit(kube_path(kind, namespace, NULL)), *next = "";
    do {
        Answer page = request_and_wait(admin, "GET", textf("%s" PAGE "%s", path, next), NULL);
        if (page.error)
            json_append(
                json_get_array(outcome, "warnings"),
                json_new_string(textf("cannot tell which %s are held: %s", kind_info(kind)->resource, page.error)));
        json_object *item = NULL;
        JSON_FOREACH(item, json_get_array(page.json, "items"))
            if (state_of(kind, item))
                json_append(json_get_array(outcome, "held"),
                            JSON_STRINGS("kind", kind_info(kind)->name, "namespace",
                                         json_get_metadata(item, "namespace"), "name", json_get_metadata(item, "name"),
                                         "state", state_of(kind, item)));
        next = until_exit(text_url_encode(or_else(json_get_metadata(page.json, "continue"), "")));
    } while (*next);
}

static void list_held(json_object *outcome, KubeClient *admin, const ClusterConfig *cluster) {
    KIND_FOREACH(kind, WORKLOAD_KINDS | BIT(KIND_NODE)) {
        if (!cluster->namespaces)
            add_held(outcome, admin, kind, NULL);
        STRV_FOREACH(namespace, kind == KIND_NODE ? NULL : cluster->namespaces)
            add_held(outcome, admin, kind, *namespace);
    }

    Table table = { "Still held in this cluster:", .indent = 2 };
    json_object *held = json_get_array(outcome, "held"), *each = NULL;
    JSON_FOREACH(each, held)
        TABLE_ROW(&table, object_text(each), json_get_string(each, "state"));
    table_print(&table);
    if (json_length(held) > 0)
        print_text(0,
                   "They stay as they are. To bring them back first: reapctl restore --all --adopted --cluster %s, "
                   "and reapctl restore node/NAME",
                   cluster->name);
    print_notes("Warning: ", json_get_array(outcome, "warnings"));
}

/* The Lease and the ConfigMap belong to all hosts, and go with the last one's account. */
static void add_shared_objects(json_object *doomed, KubeClient *admin, const ClusterConfig *cluster,
                               const Account *account) {
    Answer accounts = request_and_wait(admin, "GET", "/api/v1/serviceaccounts?labelSelector=" ACCOUNT_LABEL, NULL);
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(accounts.json, "items"))
        if (!streq(json_get_metadata(each, "name"), account->name) ||
            !streq(json_get_metadata(each, "namespace"), account->namespace))
            return;
    if (accounts.error)
        return;

    const char *suffix = textf("namespaces/%s", cluster->lease_namespace);
    json_object *lease =
        request_and_wait(admin, "GET", textf("/apis/coordination.k8s.io/v1/%s/leases/reapd", suffix), NULL).json;
    json_object *map = request_and_wait(admin, "GET", textf("/api/v1/%s/configmaps/reapd", suffix), NULL).json;
    if (lease)
        json_append(doomed, json_object_get(lease));
    if (map && (lease || cluster->leader_elect))
        json_append(doomed, json_object_get(map));
}

static void note_removal(json_object *outcome, const char *title) {
    json_append(json_get_array(outcome, "removed"), json_new_string(title));
    print_line("%s removed%s", title, json_get_bool(outcome, "dry_run") ? " (dry run)" : "");
}

static int run(const Invocation *invocation) {
    const char *name = invocation->words[0];
    const Config *config = load_config_with(invocation, name);
    const ClusterConfig *cluster = config_find_cluster(config, name);
    bool dry_run = flag_given(invocation, "dry-run"), named = flag_given(invocation, "account"), partial = false;
    Account earlier = { 0 };
    bool ours = enrolment_recall(cluster->kubeconfig, &earlier) && earlier.name;
    if (!ours)
        earlier = (Account){ .name = account_name_for_host(config) };
    Account account = account_from_flags(invocation, earlier);
    Connection *link = connect_as_admin(invocation, cluster, ours);
    if (ours && !link->earlier && !named)
        die(EXIT_FAILURE, "the admin's kubeconfig is for another cluster than %s", name);
    bool in_use = link->earlier && streq(account.name, earlier.name) && streq(account.namespace, earlier.namespace);
    const char *host = named ? NULL : other_host_of(read_account(link->admin, &account), config);
    if (host)
        die(EXIT_FAILURE, "the account %s belongs to another host (%s). To remove it all the same, add --account %s",
            account.name, host, account.name);

    json_object *doomed = find_all_of(link->admin, &account, &partial), *each = NULL;
    if (json_length(doomed) == 0 && !in_use)
        die(EXIT_FAILURE, "this cluster has no account %s/%s. To remove another, add --account", account.namespace,
            account.name);
    add_shared_objects(doomed, link->admin, cluster, &account);
    const char *title = textf("%s/%s", account.namespace, account.name);
    json_object *outcome = until_exit(JSON_STRINGS("cluster", name, "account", title));
    json_set_bool(outcome, "dry_run", dry_run);
    json_set(outcome, "held", json_new_array());
    json_set(outcome, "removed", json_new_array());
    json_object *warnings = json_set(outcome, "warnings", json_new_array());
    if (partial)
        json_append(warnings, json_new_string("this admin may not list every role and policy, so some may stay"));
    list_held(outcome, link->admin, cluster);
    confirm(invocation, textf("Remove the account %s from %s?", title, name));

    JSON_FOREACH(each, doomed) {
        const char *error = dry_run ? NULL : manifest_delete(link->admin, each);
        if (error)
            die(EXIT_FAILURE, "%s", error);
        note_removal(outcome, manifest_title(each));
    }
    if (in_use && !dry_run && unlink(cluster->kubeconfig) < 0)
        die(EXIT_FAILURE, "cannot remove %s: %s", cluster->kubeconfig, strerror(errno));
    if (in_use)
        note_removal(outcome, cluster->kubeconfig);

    if (invocation->json)
        print_json(outcome);
    else if (in_use && !dry_run)
        print_heading("Next, remove [Cluster %s] from the configuration if it is there, and run: reapctl reload", name);
    kube_client_free(link->admin);
    return 0;
}

const Command command_unenroll = {
    .name = "unenroll",
    .arguments = "NAME",
    .summary = "Remove reapd's account from a cluster",
    .details =
        "With an admin kubeconfig, lists what is still held in the cluster NAME, asks, and then removes all that "
        "enroll made there, and the kubeconfig. It restores nothing, and keeps the history.",
    .flags = FLAGS(CONNECTION_FLAGS, ACCOUNT_NAME_FLAG, ORDER_FLAGS),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
