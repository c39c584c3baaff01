/* reapctl enroll. The kubeconfig is replaced only by one that was seen to work, and nothing is revoked before that. */
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "fleet/fleet.h"
#include "fleet/preview.h"
#include "reapctl/admin.h"
#include "reapctl/connection.h"
#include "reapctl/enrolment.h"
#include "reapctl/object.h"
#include "track/identity.h"

/* Each API server learns of a new role a moment later. */
#define RIGHTS_PATIENCE (10 * SECOND)
#define RIGHTS_POLL (200 * MSEC)
#define POLICY_DELAY (1200 * MSEC)

typedef struct Enroll {
    const Invocation *invocation;
    const Config *config;
    const ClusterConfig *cluster;
    Account account;
    bool dry_run;

    Connection *link;
    const char *identity_namespace, *identity;

    json_object *manifests, *obsolete, *secrets, *secret;
    bool token_unused; /* the secret is new, and no kubeconfig has its token */
    bool changed, writes_kubeconfig;
    json_object *outcome;
} Enroll;

static void note_object(Enroll *enroll, const char *key, json_object *manifest, bool changed) {
    const char *title = manifest_title(manifest);
    json_append(json_get_array(enroll->outcome, key), json_new_string(title));
    enroll->changed |= changed;
    if (!enroll->invocation->json)
        print_line("%s %s%s", title, changed ? key : "unchanged", enroll->dry_run ? " (dry run)" : "");
}

static void warn(Enroll *enroll, const char *text) {
    json_append(json_get_array(enroll->outcome, "warnings"), json_new_string(text));
}

/* Elsewhere, a file that enroll did not write may be one that kubectl or the cluster itself needs. */
static void check_destination(Enroll *enroll, bool ours) {
    const char *path = enroll->cluster->kubeconfig;
    const char *name = startswith(path, or_else(enroll->config->daemon.cluster_directory, "-"));
    bool in_cluster_directory = name && *name && !strchr(name + 1, '/');
    if (!ours && !in_cluster_directory && access(path, F_OK) == 0)
        die(EXIT_FAILURE,
            "[Cluster %s] has Kubeconfig=%s, which enroll did not write and will not replace. Remove that setting, or "
            "name a new file there",
            enroll->cluster->name, path);
    if (!enroll->dry_run)
        enrolment_prepare(path);
}

/* The UID of a namespace tells one cluster from another. */
static Answer read_namespace(KubeClient *client, const char *name) {
    return request_and_wait(client, "GET", until_exit(kube_path(KIND_NAMESPACE, NULL, name)), NULL);
}

static void identify(Enroll *enroll) {
    enroll->identity_namespace = identity_namespaces(enroll->cluster->namespaces)[0];
    Answer answer = read_namespace(enroll->link->admin, enroll->identity_namespace);
    if (answer.error)
        die(EXIT_FAILURE, "%s", answer.error);
    enroll->identity = json_get_metadata(answer.json, "uid");
}

/* No copy of it is kept, since it may be an admin's. So it must not be the only way into another cluster. */
static void check_replaced_file(Enroll *enroll, bool ours) {
    const char *path = enroll->cluster->kubeconfig;
    CLEANUP(kubeconfig_freep) Kubeconfig *present = NULL;
    if (access(textf("%s.bak", path), F_OK) == 0)
        warn(enroll, textf("%s.bak may hold an admin's credentials; delete it unless you need it", path));
    if (enroll->link->earlier || access(path, F_OK) < 0)
        return;
    if (!ours && (kubeconfig_load(path, enroll->cluster->context, &present, NULL) < 0 ||
                  !is_same_cluster(present, enroll->link)))
        die(EXIT_FAILURE, "%s is no kubeconfig for this cluster, and enroll did not write it. Move it away first",
            path);
    warn(enroll, textf("no copy is kept of the earlier %s, and the credentials in it are not revoked", path));
}

/* A namespace that both would look after, if they were one cluster; or NULL. */
static const char *common_namespace(const ClusterConfig *a, const ClusterConfig *b) {
    STRV_FOREACH(name, identity_namespaces(a->namespaces ? a->namespaces : b->namespaces))
        if (!b->namespaces || strv_contains(b->namespaces, *name))
            return *name;
    return NULL;
}

/* Only a cluster with the same CA is asked. The daemon refuses a second name that this cannot find. */
static void check_name_is_first(Enroll *enroll) {
    ARRAY_FOREACH(other, enroll->config->clusters, enroll->config->n_clusters) {
        const char *namespace = other == enroll->cluster ? NULL : common_namespace(enroll->cluster, other);
        CLEANUP(kubeconfig_freep) Kubeconfig *theirs = NULL;
        if (!namespace || enroll->link->earlier ||
            kubeconfig_load(other->kubeconfig, other->context, &theirs, NULL) < 0 ||
            !is_same_cluster(theirs, enroll->link))
            continue;
        KubeClient *client = client_for_cluster(other, true);
        const char *uid = json_get_metadata(read_namespace(enroll->link->admin, namespace).json, "uid");
        if (uid && streq(uid, json_get_metadata(read_namespace(client, namespace).json, "uid")))
            die(EXIT_FAILURE,
                "this cluster is already known as %s, and a second name would escape its pauses and DryRun. To renew "
                "it: reapctl enroll %s",
                other->name, other->name);
        kube_client_free(client);
    }
}

/* A kubeconfig of release 0.1.0 does not say that it is read-only, and a lost one says nothing. The roles do. */
static const char *access_in_cluster(Enroll *enroll, const Account *account) {
    bool partial = false;
    json_object *roles = find_obsolete(enroll->link->admin, account, NULL, &partial);
    return json_length(roles) > 0 && !manifests_grant_writes(roles) ? ACCESS_READ_ONLY : NULL;
}

/* Returns the earlier account if that is to be revoked. One that another host has enrolled is left to that host. */
static Account choose_account(Enroll *enroll, Account earlier) {
    const char *own_name = account_name_for_host(enroll->config);
    bool known = enroll->link->earlier && earlier.name && earlier.namespace;
    const char *host = known ? other_host_of(read_account(enroll->link->admin, &earlier), enroll->config) : NULL;
    Account usual = { earlier.namespace, earlier.name && !host ? earlier.name : own_name, earlier.access };
    Account *account = &enroll->account;
    *account = account_from_flags(enroll->invocation, usual);
    if (!usual.access) {
        usual.access = access_in_cluster(enroll, known ? &earlier : account);
        *account = account_from_flags(enroll->invocation, usual);
    }

    bool moves = known && !(streq(earlier.name, account->name) && streq(earlier.namespace, account->namespace));
    if (moves && host)
        warn(enroll,
             textf("the account %s/%s belongs to another host (%s), so it stays. If that host is gone: reapctl "
                   "unenroll %s -n %s --account %s",
                   earlier.namespace, earlier.name, host, enroll->cluster->name, earlier.namespace, earlier.name));
    host = other_host_of(read_account(enroll->link->admin, account), enroll->config);
    if (host)
        warn(enroll,
             textf("another host (%s) has enrolled this account. If it still uses it, enroll it again there", host));
    return moves && !other_host_of(read_account(enroll->link->admin, &earlier), enroll->config) ? earlier
                                                                                                : (Account){ 0 };
}

/* --unconfined is remembered only for as long as there is no other way. */
static void plan_manifests(Enroll *enroll, const char *earlier_access) {
    Account *account = &enroll->account;
    enroll->manifests = until_exit(account_manifests(account, enroll->config, enroll->cluster));
    if (!streq(account->access, ACCESS_CONFINED) || !manifests_grant_writes(enroll->manifests))
        return;
    Answer answer = try_policies(enroll->link->admin);
    if (!answer.error)
        return;
    if (answer.result != -ENOTSUP && answer.result != -EACCES)
        die(EXIT_FAILURE, "%s", answer.error);
    if (!enroll->link->earlier || !streq(earlier_access, ACCESS_UNCONFINED))
        die(EXIT_FAILURE,
            "the account cannot be confined: %s. Unconfined, its token can run code as any ServiceAccount. Nothing was "
            "changed. Add --read-only, or accept that with --unconfined",
            answer.result == -EACCES ? answer.error
                                     : "this server has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30");
    account->access = ACCESS_UNCONFINED;
    enroll->manifests = until_exit(account_manifests(account, enroll->config, enroll->cluster));
}

static void plan(Enroll *enroll, Account earlier) {
    Account revoked = choose_account(enroll, earlier);
    plan_manifests(enroll, earlier.access);
    bool read_only = streq(enroll->account.access, ACCESS_READ_ONLY), partial = false;
    json_set(json_get_object(json_object_array_get_idx(enroll->manifests, 0), "metadata"), "annotations",
             JSON_STRINGS(HOST_ANNOTATION, account_name_for_host(enroll->config)));
    enroll->secrets = list_owned(enroll->link->admin, &enroll->account, "Secret", NULL);
    enroll->obsolete = find_obsolete(enroll->link->admin, &enroll->account, enroll->manifests, &partial);
    json_object *old = revoked.name ? find_all_of(enroll->link->admin, &revoked, &partial) : NULL, *each = NULL;
    JSON_FOREACH(each, old)
        json_append(enroll->obsolete, json_object_get(each));

    if (partial)
        warn(enroll,
             "this admin may not list every role and policy, so any that an earlier enroll made elsewhere stay");
    if (read_only && (!enroll->cluster->dry_run || enroll->cluster->events))
        warn(enroll, textf("the account is read-only, so every write will be refused; set DryRun=yes and Events=no in "
                           "[Cluster %s], or enroll with --read-write",
                           enroll->cluster->name));
    if (streq(enroll->account.access, ACCESS_UNCONFINED))
        warn(enroll, "the account is not confined, so guard its token like an admin's");
    if (enroll->link->source->insecure)
        warn(enroll, "the server's certificate is not verified, because the admin kubeconfig says not to");

    json_object *secret = NULL;
    if (flag_given(enroll->invocation, "rotate"))
        JSON_FOREACH(secret, enroll->secrets)
            json_append(enroll->obsolete, json_object_get(secret));
}

/* For a failure after the secret was chosen: no token is left behind that nobody has. */
_Noreturn static void give_up(Enroll *enroll, const char *error) {
    if (enroll->token_unused && !manifest_delete(enroll->link->admin, enroll->secret))
        note_object(enroll, "removed", enroll->secret, true);
    die(EXIT_FAILURE, "%s", error);
}

/* Without --rotate the token stays, and of several the one in use. */
static void obtain_token(Enroll *enroll) {
    json_object *secret = NULL;
    JSON_FOREACH(secret, enroll->secrets)
        if (!enroll->secret ||
            (enroll->link->earlier && streq(secret_value(secret, "token"), enroll->link->earlier->token)))
            enroll->secret = secret;

    if (!enroll->secret || flag_given(enroll->invocation, "rotate")) {
        enroll->secret = enroll->dry_run ? account_secret(&enroll->account)
                                         : create_secret(enroll->link->admin, &enroll->account, !enroll->secret);
        enroll->token_unused = !enroll->dry_run;
        note_object(enroll, "applied", enroll->secret, true);
    }
    const char *error = enroll->dry_run ? NULL : await_token(enroll->link->admin, &enroll->secret);
    if (error)
        give_up(enroll, error);
}

/* Each API server learns a moment later that a right is gone. */
static void prove_confinement(Enroll *enroll) {
    KubeClient *client = kube_client_new(&(KubeOptions){ enroll->cluster->name, enroll->cluster->kubeconfig });
    json_object *writes = until_exit(forbidden_writes(enroll->cluster)), *write = NULL;
    Usec start = clock_boot();
    JSON_FOREACH(write, writes) {
        const char *lookup = json_get_string(write, "lookup"), *method = json_get_string(write, "method");
        json_object *found = lookup ? request_and_wait(client, "GET", lookup, NULL).json : NULL;
        const char *path = until_exit(forbidden_write_path(write, found));
        for (; path && !request_and_wait(client, method, path, json_get_object(write, "body")).error;
             usleep(RIGHTS_POLL))
            if (clock_boot() - start > RIGHTS_PATIENCE)
                die(EXIT_FAILURE,
                    "the account is enrolled but not confined: it may %s. Look for another role that it has, an edit "
                    "of its policy's binding, or an API server that disables " ADMISSION_POLICY,
                    json_get_string(write, "what"));
    }
    kube_client_free(client);
}

/* Returns the error, or NULL. */
static const char *try_account(Enroll *enroll, const char *kubeconfig) {
    KubeClient *client = kube_client_new(&(KubeOptions){ enroll->cluster->name, kubeconfig, .read_only = true });
    Answer answer = read_namespace(client, enroll->identity_namespace);
    for (Usec start = clock_boot(); answer.result == -EACCES && clock_boot() - start < RIGHTS_PATIENCE;) {
        usleep(RIGHTS_POLL);
        answer = read_namespace(client, enroll->identity_namespace);
    }
    kube_client_free(client);

    if (!answer.error && streq(json_get_metadata(answer.json, "uid"), enroll->identity))
        return NULL;
    return textf("the new account does not work at %s: %s. %s was not written. To give the API server's own address, "
                 "add --server URL",
                 or_else(enroll->link->server, enroll->link->source->server),
                 or_else(answer.error, "another cluster answers there"), enroll->cluster->kubeconfig);
}

/* Past a proxy such as Rancher's, the server has a certificate from the cluster's own authority. */
static const char *authorities(const Enroll *enroll) {
    const char *known = enroll->link->source->ca;
    const char *own =
        enroll->link->server && !enroll->link->source->insecure ? secret_value(enroll->secret, "ca.crt") : NULL;
    if (!own || streq(own, known))
        return known;
    return known ? textf("%s\n%s", known, own) : own;
}

/* Returns the error, or NULL. */
static const char *write_kubeconfig(Enroll *enroll) {
    const char *path = enroll->cluster->kubeconfig;
    Kubeconfig settings = *enroll->link->source;
    settings.server = (char *)or_else(enroll->link->server, settings.server);
    settings.ca = (char *)authorities(enroll);
    settings.token = (char *)secret_value(enroll->secret, "token");
    const char *text =
        enrolment_text(&settings, or_else(enroll->cluster->context, enroll->cluster->name), &enroll->account);
    const char *state_directory = enroll->config->daemon.state_directory;
    enroll->writes_kubeconfig = !settings.token || !enrolment_is_written(text, path, state_directory);
    enroll->changed |= enroll->writes_kubeconfig;
    if (enroll->dry_run)
        return NULL;
    if (!enroll->writes_kubeconfig)
        return try_account(enroll, path);

    CLEANUP_FREE char *staged = path_beside(path, ".reapd-XXXXXX");
    int r = enrolment_stage(text, staged, state_directory);
    const char *error = r >= 0 ? try_account(enroll, staged) : NULL;
    if (r >= 0 && !error) {
        enroll->token_unused = false;
        r = enrolment_commit(staged, path);
    }
    if (r < 0 || error)
        unlink(staged);
    return r < 0 ? textf("cannot write %s: %s", path, strerror(-r)) : error;
}

/* With the admin's credentials, since a dry run makes no others. */
static void preview_new_cluster(Enroll *enroll) {
    const char *name = enroll->cluster->name;
    CLEANUP_FREE char *error = NULL;
    Config *config = NULL;
    Preview *preview = NULL;
    if (config_load_with_cluster(enroll->config->path, name, &config, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    ClusterConfig *cluster = config->clusters + (config_find_cluster(config, name) - config->clusters);
    text_set(&cluster->kubeconfig, enroll->link->source_path);
    text_set(&cluster->context, flag_value(enroll->invocation, "context"));
    strv_free(MOVE(cluster->servers));
    if (enroll->link->server)
        strv_add(&cluster->servers, enroll->link->server);

    if (preview_new(config, NULL, name, &preview, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    loop_run_until(preview_is_ready, preview, NEVER);
    preview_describe(preview, enroll->outcome);
    preview_free(preview);
}

static void print_outcome(Enroll *enroll) {
    const char *path = enroll->cluster->kubeconfig,
               *server = or_else(enroll->link->server, enroll->link->source->server);
    bool read_only = streq(enroll->account.access, ACCESS_READ_ONLY);
    json_set_string(enroll->outcome, "cluster", enroll->cluster->name);
    json_set_string(enroll->outcome, "server", server);
    json_set_string(enroll->outcome, "kubeconfig", path);
    json_set_string(enroll->outcome, "account", textf("%s/%s", enroll->account.namespace, enroll->account.name));
    json_set_bool(enroll->outcome, "read_only", read_only);
    json_set_bool(enroll->outcome, "confined", !streq(enroll->account.access, ACCESS_UNCONFINED));
    json_set_bool(enroll->outcome, "dry_run", enroll->dry_run);
    json_set_bool(enroll->outcome, "changed", enroll->changed);

    if (enroll->invocation->json) {
        print_json(enroll->outcome);
        return;
    }
    const char *verb = enroll->dry_run ? "Would write" : "Wrote";
    print_heading("%s %s, for %s with the right to %s.", enroll->writes_kubeconfig ? verb : "Kept", path, server,
                  read_only ? "read only" : "act");
    if (!enroll->changed)
        print_line("Nothing %s.", enroll->dry_run ? "would change" : "changed");
    if (!enroll->link->earlier)
        print_preview(enroll->outcome);
    if (!enroll->link->earlier && !enroll->dry_run)
        print_heading("Next, start reapd (systemctl enable --now reapd), or if it runs: reapctl reload");
}

/* The policy comes before the roles, and each API server takes it up within a second. */
static void apply_manifests(Enroll *enroll) {
    json_object *manifest = NULL;
    bool waits = false;
    JSON_FOREACH(manifest, enroll->manifests) {
        bool is_policy = startswith(json_get_string(manifest, "kind"), ADMISSION_POLICY);
        if (waits && !is_policy)
            usleep(POLICY_DELAY);
        bool changed = manifest_apply(enroll->link->admin, manifest, enroll->dry_run);
        waits = is_policy && (waits || changed) && !enroll->dry_run;
        note_object(enroll, "applied", manifest, changed);
    }
}

static int run(const Invocation *invocation) {
    Enroll *enroll = until_exit(NEW(Enroll));
    *enroll = (Enroll){ invocation, .dry_run = flag_given(invocation, "dry-run"), .outcome = json_new_object() };
    enroll->config = load_config_with(invocation, invocation->words[0]);
    enroll->cluster = config_find_cluster(enroll->config, invocation->words[0]);
    Account earlier = { 0 };
    bool ours = enrolment_recall(enroll->cluster->kubeconfig, &earlier);
    enroll->account = account_from_flags(invocation, earlier); /* a usage error comes before all else */
    json_set(enroll->outcome, "applied", json_new_array());
    json_set(enroll->outcome, "removed", json_new_array());
    json_set(enroll->outcome, "warnings", json_new_array());

    check_destination(enroll, ours);
    enroll->link = connect_as_admin(invocation, enroll->cluster, ours);
    identify(enroll);
    check_replaced_file(enroll, ours);
    check_name_is_first(enroll);
    plan(enroll, earlier);
    apply_manifests(enroll);
    obtain_token(enroll);
    const char *error = write_kubeconfig(enroll);
    if (error)
        give_up(enroll, error);
    json_object *manifest = NULL;
    JSON_FOREACH(manifest, enroll->obsolete) {
        error = enroll->dry_run ? NULL : manifest_delete(enroll->link->admin, manifest);
        if (error)
            give_up(enroll, error);
        note_object(enroll, "removed", manifest, true);
    }
    if (!enroll->dry_run && !streq(enroll->account.access, ACCESS_UNCONFINED))
        prove_confinement(enroll);
    if (!enroll->link->earlier)
        preview_new_cluster(enroll);

    print_outcome(enroll);
    print_notes("Warning: ", json_get_array(enroll->outcome, "warnings"));
    print_notes("Warning: ", json_get_array(enroll->outcome, "unread"));
    kube_client_free(enroll->link->admin);
    return 0;
}

const Command command_enroll = {
    .name = "enroll",
    .arguments = "NAME",
    .summary = "Set up reapd's account in a cluster, and its kubeconfig",
    .details = "With an admin kubeconfig, makes a ServiceAccount for this host that has the least rights the "
               "configuration needs, an admission policy that confines it, and a lasting token, and writes a "
               "kubeconfig for it as the cluster NAME. The admin's credentials are not kept. For a new cluster, it "
               "lists what the live rules would do there.\nRun it again after changing the configuration: it grants "
               "what is now needed and takes the rest away. It remembers the account, --server and --read-only. The "
               "account is in " ACCOUNT_NAMESPACE ", or the namespace of -n.",
    .flags = FLAGS(CONNECTION_FLAGS, { "rotate", NULL, "Make a new token, and revoke the old ones" }, ACCOUNT_FLAGS,
                   { "dry-run", NULL, "List what would be done, and change nothing" }),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
