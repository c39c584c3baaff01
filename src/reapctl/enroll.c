/* reapctl enroll. The kubeconfig is replaced only by one that was seen to work, and nothing is revoked before that. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/yaml.h"
#include "fleet/fleet.h"
#include "fleet/preview.h"
#include "reapctl/admin.h"
#include "reapctl/enrolment.h"
#include "reapctl/object.h"
#include "track/identity.h"

/* Each API server learns of a new role a moment later. */
#define RIGHTS_PATIENCE (10 * SECOND)
#define RIGHTS_POLL (200 * MSEC)

typedef struct Enroll {
    const Invocation *invocation;
    const Config *config;
    const ClusterConfig *cluster;
    Account account;
    bool dry_run;

    const char *source_path; /* NULL is the default */
    Kubeconfig *source;
    Kubeconfig *earlier; /* what enroll wrote before, if that is for the same cluster */
    char *server;        /* NULL is the source's */
    KubeClient *admin;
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

static bool is_same_cluster(const Kubeconfig *earlier, const Kubeconfig *source, const char *server) {
    return source->ca ? startswith(earlier->ca, source->ca) != NULL
                      : streq(earlier->server, or_else(server, source->server));
}

/* The admin's kubeconfig is read more than once, and a pipe gives its text only once. The copy lasts as long as the
 * process. */
static const char *copy_if_piped(const char *path) {
    struct stat file;
    if (!path || stat(path, &file) < 0 || !S_ISFIFO(file.st_mode))
        return path;

    CLEANUP_FREE char *text = NULL, *error = NULL;
    if (file_read_text(path, YAML_SIZE_LIMIT, &text, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    int fd = file_in_memory(text);
    if (fd < 0)
        die(EXIT_FAILURE, "cannot keep a copy of %s: %s", path, strerror(-fd));
    return textf("/dev/fd/%d", fd);
}

/* The admin kubeconfig may name an address that works only on the cluster's own machines, as k3s's does. */
static void connect_as_admin(Enroll *enroll, bool ours) {
    const char *file = enroll->source_path = copy_if_piped(flag_value(enroll->invocation, "kubeconfig"));
    const char *context = flag_value(enroll->invocation, "context");
    const char *server = flag_value(enroll->invocation, "server");
    CLEANUP_FREE char *error = NULL;
    if (kubeconfig_load(file, context, &enroll->source, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    enroll->server = server ? kubeconfig_server_url(server) : NULL;
    if (ours && kubeconfig_load(enroll->cluster->kubeconfig, NULL, &enroll->earlier, NULL) >= 0 &&
        !is_same_cluster(enroll->earlier, enroll->source, enroll->server))
        kubeconfig_free(MOVE(enroll->earlier));

    if (!server && enroll->earlier)
        enroll->server = xstrdup(enroll->earlier->server);
    if (streq(enroll->server, enroll->source->server))
        free(MOVE(enroll->server));
    char *const servers[] = { enroll->server, NULL };
    enroll->admin = kube_client_new(&(KubeOptions){ enroll->cluster->name, file, context, servers, enroll->dry_run });
    /* A password in the address is the admin's, so it is neither printed nor kept. */
    if (!enroll->server && strchr(enroll->source->server, '@'))
        enroll->server = xstrdup(kube_server(enroll->admin));

    enroll->identity_namespace = identity_namespaces(enroll->cluster->namespaces)[0];
    Answer answer = read_namespace(enroll->admin, enroll->identity_namespace);
    if (answer.error)
        die(EXIT_FAILURE, "%s", answer.error);
    enroll->identity = json_get_metadata(answer.json, "uid");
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
        if (!namespace || enroll->earlier || kubeconfig_load(other->kubeconfig, other->context, &theirs, NULL) < 0 ||
            !is_same_cluster(theirs, enroll->source, enroll->server))
            continue;
        KubeClient *client = client_for_cluster(other, true);
        const char *uid = json_get_metadata(read_namespace(enroll->admin, namespace).json, "uid");
        if (uid && streq(uid, json_get_metadata(read_namespace(client, namespace).json, "uid")))
            die(EXIT_FAILURE,
                "this cluster is already known as %s, and a second name would escape its pauses and DryRun. To renew "
                "it: reapctl enroll %s",
                other->name, other->name);
        kube_client_free(client);
    }
}

static void plan(Enroll *enroll) {
    bool read_only = flag_given(enroll->invocation, "read-only"), partial = false;
    enroll->manifests = account_manifests(&enroll->account, enroll->config, enroll->cluster, read_only);
    check_account_is_free(enroll->admin, json_object_array_get_idx(enroll->manifests, 0));
    enroll->secrets = list_owned(enroll->admin, &enroll->account, "Secret", NULL);
    enroll->obsolete = find_obsolete(enroll->admin, &enroll->account, enroll->manifests, &partial);

    if (partial)
        warn(enroll, "this admin may not list every role, so any that an earlier enroll made elsewhere stay");
    if (read_only && (!enroll->cluster->dry_run || enroll->cluster->events))
        warn(enroll,
             textf("every write will be refused; set DryRun=yes and Events=no in [Cluster %s]", enroll->cluster->name));
    if (enroll->source->insecure)
        warn(enroll, "the server's certificate is not verified, because the admin kubeconfig says not to");

    json_object *secret = NULL;
    if (flag_given(enroll->invocation, "rotate"))
        JSON_FOREACH(secret, enroll->secrets)
            json_append(enroll->obsolete, json_object_get(secret));
}

/* For a failure after the secret was chosen: no token is left behind that nobody has. */
_Noreturn static void give_up(Enroll *enroll, const char *error) {
    if (enroll->token_unused && !manifest_delete(enroll->admin, enroll->secret))
        note_object(enroll, "removed", enroll->secret, true);
    die(EXIT_FAILURE, "%s", error);
}

/* Without --rotate the token stays, and of several the one in use. */
static void obtain_token(Enroll *enroll) {
    json_object *secret = NULL;
    JSON_FOREACH(secret, enroll->secrets)
        if (!enroll->secret || (enroll->earlier && streq(secret_value(secret, "token"), enroll->earlier->token)))
            enroll->secret = secret;

    if (!enroll->secret || flag_given(enroll->invocation, "rotate")) {
        enroll->secret = enroll->dry_run ? account_secret(&enroll->account)
                                         : create_secret(enroll->admin, &enroll->account, !enroll->secret);
        enroll->token_unused = !enroll->dry_run;
        note_object(enroll, "applied", enroll->secret, true);
    }
    const char *error = enroll->dry_run ? NULL : await_token(enroll->admin, &enroll->secret);
    if (error)
        give_up(enroll, error);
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
                 or_else(enroll->server, enroll->source->server),
                 or_else(answer.error, "another cluster answers there"), enroll->cluster->kubeconfig);
}

/* Past a proxy such as Rancher's, the server has a certificate from the cluster's own authority. */
static const char *authorities(const Enroll *enroll) {
    const char *known = enroll->source->ca;
    const char *own = enroll->server && !enroll->source->insecure ? secret_value(enroll->secret, "ca.crt") : NULL;
    if (!own || streq(own, known))
        return known;
    return known ? textf("%s\n%s", known, own) : own;
}

/* Returns the error, or NULL. */
static const char *write_kubeconfig(Enroll *enroll) {
    const char *path = enroll->cluster->kubeconfig;
    Kubeconfig settings = *enroll->source;
    settings.server = (char *)or_else(enroll->server, settings.server);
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

    CLEANUP_FREE char *staged = path_beside(path, ".reapd-XXXXXX"), *backup = NULL;
    int r = enrolment_stage(text, staged, state_directory);
    const char *error = r >= 0 ? try_account(enroll, staged) : NULL;
    if (r >= 0 && !error) {
        enroll->token_unused = false;
        r = enrolment_commit(staged, path, !enroll->earlier, &backup);
    }
    if (r < 0 || error)
        unlink(staged);
    if (backup)
        warn(enroll, textf("the kubeconfig that was there is now %s; remove it once you no longer need it", backup));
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
    text_set(&cluster->kubeconfig, enroll->source_path);
    text_set(&cluster->context, flag_value(enroll->invocation, "context"));
    strv_free(MOVE(cluster->servers));
    if (enroll->server)
        strv_add(&cluster->servers, enroll->server);

    if (preview_new(config, NULL, name, &preview, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    loop_run_until(preview_is_ready, preview, NEVER);
    preview_describe(preview, enroll->outcome);
    preview_free(preview);
}

static void print_outcome(Enroll *enroll) {
    const char *path = enroll->cluster->kubeconfig, *server = or_else(enroll->server, enroll->source->server);
    bool read_only = flag_given(enroll->invocation, "read-only");
    json_set_string(enroll->outcome, "cluster", enroll->cluster->name);
    json_set_string(enroll->outcome, "server", server);
    json_set_string(enroll->outcome, "kubeconfig", path);
    json_set_bool(enroll->outcome, "read_only", read_only);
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
    if (!enroll->earlier)
        print_preview(enroll->outcome);
    if (!enroll->earlier && !enroll->dry_run)
        print_heading("Next, start reapd (systemctl enable --now reapd), or if it runs: reapctl reload");
}

static int run(const Invocation *invocation) {
    const char *server = flag_value(invocation, "server");
    CLEANUP_FREE char *url = server ? kubeconfig_server_url(server) : NULL, *origin = url ? http_origin(url) : NULL;
    if (url && (!origin || !startswith(url, "https://") || strpbrk(url, "?#@" WHITESPACE)))
        usage_error(invocation, "--server takes a URL such as https://host:6443");

    Enroll *enroll = until_exit(NEW(Enroll));
    *enroll = (Enroll){ invocation, .dry_run = flag_given(invocation, "dry-run"), .outcome = json_new_object() };
    enroll->config = load_config_with(invocation, invocation->words[0]);
    enroll->cluster = config_find_cluster(enroll->config, invocation->words[0]);
    bool ours = enrolment_recall(enroll->cluster->kubeconfig, &enroll->account);
    enroll->account = account_from_flags(invocation, enroll->account);
    json_set(enroll->outcome, "applied", json_new_array());
    json_set(enroll->outcome, "removed", json_new_array());
    json_set(enroll->outcome, "warnings", json_new_array());

    check_destination(enroll, ours);
    connect_as_admin(enroll, ours);
    check_name_is_first(enroll);
    plan(enroll);
    json_object *manifest = NULL;
    JSON_FOREACH(manifest, enroll->manifests)
        note_object(enroll, "applied", manifest, manifest_apply(enroll->admin, manifest, enroll->dry_run));
    obtain_token(enroll);
    const char *error = write_kubeconfig(enroll);
    if (error)
        give_up(enroll, error);
    JSON_FOREACH(manifest, enroll->obsolete) {
        error = enroll->dry_run ? NULL : manifest_delete(enroll->admin, manifest);
        if (error)
            give_up(enroll, error);
        note_object(enroll, "removed", manifest, true);
    }
    if (!enroll->earlier)
        preview_new_cluster(enroll);

    print_outcome(enroll);
    print_notes("Warning: ", json_get_array(enroll->outcome, "warnings"));
    print_notes("Warning: ", json_get_array(enroll->outcome, "unread"));
    kube_client_free(enroll->admin);
    return 0;
}

const Command command_enroll = {
    .name = "enroll",
    .arguments = "NAME",
    .summary = "Set up reapd's account in a cluster, and its kubeconfig",
    .details = "With an admin kubeconfig, makes a ServiceAccount that has the least rights the configuration needs "
               "and a lasting token, and writes a kubeconfig for it as the cluster NAME. The admin's credentials are "
               "not kept. For a new cluster, it lists what the live rules would do there.\nRun it again after changing "
               "the configuration: it grants what is now needed and takes the "
               "rest away. The account is in " ACCOUNT_NAMESPACE ", or the namespace of -n.",
    .flags = FLAGS({ "kubeconfig", "FILE", "The admin's, if not $KUBECONFIG or ~/.kube/config" },
                   { "context", "NAME", "Its context, if not the current one" },
                   { "server", "URL", "The API server's address as seen from this host" },
                   { "rotate", NULL, "Make a new token, and revoke the old ones" }, ACCOUNT_FLAGS,
                   { "dry-run", NULL, "List what would be done, and change nothing" }),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
