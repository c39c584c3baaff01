/* reapctl rbac */
#include "reapctl/enrolment.h"
#include "reapctl/yaml_text.h"

/* With no cluster yet, the rules that apply to every cluster are meant. */
static const char *only_cluster(const Invocation *invocation) {
    const Config *config = until_exit(load_config(invocation));
    if (config->n_clusters > 1)
        usage_error(invocation, "there are %zu clusters; name one, as in: reapctl rbac %s", config->n_clusters,
                    config->clusters[0].name);
    return config->n_clusters == 1 ? config->clusters[0].name : "unnamed";
}

static void print_manifests(json_object *list) {
    json_object *manifest = NULL;
    JSON_FOREACH(manifest, json_get_array(list, "items")) {
        CLEANUP_FREE char *text = yaml_text(manifest);
        CLEANUP_STRV char **lines = strv_split(text, "\n");
        print_line("---");
        STRV_FOREACH(line, lines)
            print_line("%s", *line);
    }
}

static int run(const Invocation *invocation) {
    const char *name = invocation->n_words > 0 ? invocation->words[0] : invocation->cluster;
    if (!name)
        name = only_cluster(invocation);
    const Config *config = load_config_with(invocation, name);
    const ClusterConfig *cluster = config_find_cluster(config, name);
    Account account = { 0 };
    enrolment_recall(cluster->kubeconfig, &account);
    account = account_from_flags(invocation, account);

    json_object *manifests = account_manifests(&account, config, cluster);
    json_append(manifests, account_secret(&account));
    CLEANUP_JSON json_object *list = JSON_STRINGS("apiVersion", "v1", "kind", "List");
    json_set(list, "items", manifests);
    print_answer(invocation, list, print_manifests);
    return 0;
}

const Command command_rbac = {
    .name = "rbac",
    .arguments = "[NAME]",
    .summary = "Print the account and permissions that reapd needs",
    .details = "Prints what enroll would apply for the cluster NAME: the least rights that its configuration needs, "
               "with rules in dry run counted as live, and the admission policy that confines them. The account is the "
               "one that is enrolled, or else " ACCOUNT_NAMESPACE "/" ACCOUNT_NAME ". -n gives another namespace.",
    .flags = FLAGS(ACCOUNT_FLAGS),
    .max_words = 1,
    .run = run,
};
