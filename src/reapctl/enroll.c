/* reapctl enroll. The kubeconfig is replaced only by one that was seen to work, and nothing is revoked before that. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "fleet/fleet.h"
#include "fleet/preview.h"
#include "kube/kubeconfig.h"
#include "reapctl/admin.h"
#include "reapctl/configuration.h"
#include "reapctl/enrolment.h"
#include "reapctl/output.h"
#include "reapctl/preview.h"
#include "track/identity.h"

/* Each API server learns of a new role a moment later. */
#define RIGHTS_PATIENCE (10 * SECOND)
#define RIGHTS_POLL (200 * MSEC)

typedef struct Enroll {
    const Invocation *invocation;
    Config *config;
    const ClusterConfig *cluster;
    Account account;
    bool dry_run;

    char *source_path; /* NULL is the default */
    Kubeconfig *source;
    Kubeconfig *earlier; /* what enroll wrote before, if that is for the same cluster */
    char *server;        /* NULL is the source's */
    KubeClient *admin;
    char *identity_path, *identity;

    json_object *manifests, *obsolete, *secrets, *secret;
    bool token_unused; /* the secret is new, and no kubeconfig has its token */
    bool changed, writes_kubeconfig;
    json_object *outcome;
    char *error;
} Enroll;

static void enroll_done(Enroll *enroll) {
    kube_client_free(enroll->admin);
    config_freep(&enroll->config);
    kubeconfig_freep(&enroll->source);
    kubeconfig_freep(&enroll->earlier);
    json_object *const values[] = { enroll->manifests, enroll->obsolete, enroll->secrets, enroll->secret,
                                    enroll->outcome };
    ARRAY_FOREACH(value, values, ELEMENTSOF(values))
        json_object_put(*value);
    free(enroll->source_path);
    free(enroll->server);
    free(enroll->identity_path);
    free(enroll->identity);
    free(enroll->error);
}

static void note_object(Enroll *enroll, const char *key, json_object *manifest, bool changed) {
    CLEANUP_FREE char *title = manifest_title(manifest);
    json_append(json_get_array(enroll->outcome, key), json_new_string(title));
    enroll->changed |= changed;
    if (!enroll->invocation->json)
        print_line("%s %s%s", title, changed ? key : "unchanged", enroll->dry_run ? " (dry run)" : "");
}

PRINTF(2, 3) static void warn(Enroll *enroll, const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);
    json_append(json_get_array(enroll->outcome, "warnings"), json_new_string(text));
}

/* Elsewhere, a file that enroll did not write may be one that kubectl or the cluster itself needs. */
static int check_destination(Enroll *enroll, bool ours) {
    const char *path = enroll->cluster->kubeconfig;
    const char *name = startswith(path, or_else(enroll->config->daemon.cluster_directory, "-"));
    bool in_cluster_directory = name && *name && !strchr(name + 1, '/');
    if (!ours && !in_cluster_directory && access(path, F_OK) == 0)
        return fail(&enroll->error, -EEXIST,
                    "[Cluster %s] has Kubeconfig=%s, which enroll did not write and will not replace. Remove that "
                    "setting, or name a new file there",
                    enroll->cluster->name, path);
    return enroll->dry_run ? 0 : enrolment_prepare(path, &enroll->error);
}

static int read_identity(KubeClient *client, const char *path, char **ret, char **error) {
    CLEANUP_JSON json_object *namespace = NULL;
    int r = request_and_wait(client, "GET", path, NULL, &namespace, error);
    if (r >= 0)
        *ret = xstrdup(json_get_metadata(namespace, "uid"));
    return r;
}

static bool is_same_cluster(const Kubeconfig *earlier, const Kubeconfig *source, const char *server) {
    return source->ca ? startswith(earlier->ca, source->ca) != NULL
                      : streq(earlier->server, or_else(server, source->server));
}

/* The admin's kubeconfig is read more than once, and a pipe gives its text only once. The copy lasts as long as the
 * process. */
static int copy_if_piped(char **path, char **error) {
    struct stat file;
    if (!*path || stat(*path, &file) < 0 || !S_ISFIFO(file.st_mode))
        return 0;

    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(*path, YAML_SIZE_LIMIT, &text, error);
    if (r < 0)
        return r;
    int fd = file_in_memory(text);
    if (fd < 0)
        return fail(error, fd, "cannot keep a copy of %s: %s", *path, strerror(-fd));
    text_setf(path, "/dev/fd/%d", fd);
    return 0;
}

/* The admin kubeconfig may name an address that works only on the cluster's own machines, as k3s's does. */
static int connect_as_admin(Enroll *enroll, bool ours) {
    enroll->source_path = xstrdup(flag_value(enroll->invocation, "kubeconfig"));
    const char *context = flag_value(enroll->invocation, "context");
    const char *server = flag_value(enroll->invocation, "server");
    int r = copy_if_piped(&enroll->source_path, &enroll->error);
    const char *file = enroll->source_path;
    if (r >= 0)
        r = kubeconfig_load(file, context, &enroll->source, &enroll->error);
    if (r < 0)
        return r;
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
    enroll->identity_path = kube_path(KIND_NAMESPACE, NULL, identity_namespaces(enroll->cluster->namespaces)[0]);
    return read_identity(enroll->admin, enroll->identity_path, &enroll->identity, &enroll->error);
}

/* A namespace that both would look after, if they were one cluster; or NULL. */
static const char *common_namespace(const ClusterConfig *a, const ClusterConfig *b) {
    STRV_FOREACH(name, identity_namespaces(a->namespaces ? a->namespaces : b->namespaces))
        if (!b->namespaces || strv_contains(b->namespaces, *name))
            return *name;
    return NULL;
}

/* Only a cluster with the same CA is asked. The daemon refuses a second name that this cannot find. */
static int check_name_is_first(Enroll *enroll) {
    ARRAY_FOREACH(other, enroll->config->clusters, enroll->config->n_clusters) {
        const char *namespace = other == enroll->cluster ? NULL : common_namespace(enroll->cluster, other);
        CLEANUP(kubeconfig_freep) Kubeconfig *theirs = NULL;
        if (!namespace || enroll->earlier || kubeconfig_load(other->kubeconfig, other->context, &theirs, NULL) < 0 ||
            !is_same_cluster(theirs, enroll->source, enroll->server))
            continue;
        CLEANUP_FREE char *path = kube_path(KIND_NAMESPACE, NULL, namespace), *ours = NULL, *its = NULL, *error = NULL;
        KubeClient *client = client_for_cluster(other, true);
        bool same = read_identity(enroll->admin, path, &ours, &error) >= 0 &&
                    read_identity(client, path, &its, &error) >= 0 && streq(ours, its);
        kube_client_free(client);
        if (same)
            return fail(&enroll->error, -EEXIST,
                        "this cluster is already known as %s, and a second name would escape its pauses and DryRun. "
                        "To renew it: reapctl enroll %s",
                        other->name, other->name);
    }
    return 0;
}

static int plan(Enroll *enroll) {
    bool read_only = flag_given(enroll->invocation, "read-only"), partial = false;
    enroll->manifests = account_manifests(&enroll->account, enroll->config, enroll->cluster, read_only);
    int r = check_account_is_free(enroll->admin, json_object_array_get_idx(enroll->manifests, 0), &enroll->error);
    if (r >= 0)
        r = list_secrets(enroll->admin, &enroll->account, &enroll->secrets, &enroll->error);
    if (r >= 0)
        r = find_obsolete(enroll->admin, &enroll->account, enroll->manifests, &enroll->obsolete, &partial,
                          &enroll->error);

    if (partial)
        warn(enroll, "this admin may not list every role, so any that an earlier enroll made elsewhere stay");
    if (read_only && (!enroll->cluster->dry_run || enroll->cluster->events))
        warn(enroll, "every write will be refused; set DryRun=yes and Events=no in [Cluster %s]",
             enroll->cluster->name);
    if (enroll->source->insecure)
        warn(enroll, "the server's certificate is not verified, because the admin kubeconfig says not to");

    json_object *secret = NULL;
    if (flag_given(enroll->invocation, "rotate") && r >= 0)
        JSON_FOREACH(secret, enroll->secrets)
            json_append(enroll->obsolete, json_object_get(secret));
    return r;
}

static int apply_manifests(Enroll *enroll) {
    json_object *manifest = NULL;
    JSON_FOREACH(manifest, enroll->manifests) {
        int applied = manifest_is_applied(enroll->admin, manifest, &enroll->error);
        int r = applied != 0 || enroll->dry_run ? applied : manifest_apply(enroll->admin, manifest, &enroll->error);
        if (r < 0)
            return r;
        note_object(enroll, "applied", manifest, !applied);
    }
    return 0;
}

/* Without --rotate the token stays, and of several the one in use. */
static int obtain_token(Enroll *enroll) {
    json_object *kept = NULL, *secret = NULL;
    JSON_FOREACH(secret, enroll->secrets) {
        CLEANUP_FREE char *token = secret_value(secret, "token");
        if (!kept || (enroll->earlier && streq(token, enroll->earlier->token)))
            kept = secret;
    }

    int r = 0;
    if (kept && !flag_given(enroll->invocation, "rotate")) {
        enroll->secret = json_object_get(kept);
    } else if (enroll->dry_run) {
        enroll->secret = account_secret(&enroll->account);
        note_object(enroll, "applied", enroll->secret, true);
    } else {
        r = create_secret(enroll->admin, &enroll->account, !kept, &enroll->secret, &enroll->error);
        enroll->token_unused = r >= 0;
        if (r >= 0)
            note_object(enroll, "applied", enroll->secret, true);
    }
    return r < 0 || enroll->dry_run ? r : await_token(enroll->admin, &enroll->secret, &enroll->error);
}

static int try_account(Enroll *enroll, const char *kubeconfig) {
    KubeClient *client = kube_client_new(&(KubeOptions){ enroll->cluster->name, kubeconfig, .read_only = true });
    CLEANUP_FREE char *identity = NULL;
    int r = -EACCES;
    for (Usec start = clock_boot(); r == -EACCES && clock_boot() - start < RIGHTS_PATIENCE;) {
        r = read_identity(client, enroll->identity_path, &identity, &enroll->error);
        if (r == -EACCES)
            usleep(RIGHTS_POLL);
    }
    kube_client_free(client);

    if (r >= 0 && !streq(identity, enroll->identity))
        r = fail(&enroll->error, -EXDEV, "another cluster answers there");
    if (r >= 0)
        return 0;
    return fail(&enroll->error, r,
                "the new account does not work at %s: %s. %s was not written. To give the API server's own address, "
                "add --server URL",
                or_else(enroll->server, enroll->source->server), enroll->error, enroll->cluster->kubeconfig);
}

/* Past a proxy such as Rancher's, the server has a certificate from the cluster's own authority. */
static char *authorities(const Enroll *enroll) {
    const char *known = enroll->source->ca;
    CLEANUP_FREE char *own =
        enroll->server && !enroll->source->insecure ? secret_value(enroll->secret, "ca.crt") : NULL;
    if (!own || streq(own, known))
        return xstrdup(known);
    return known ? xasprintf("%s\n%s", known, own) : MOVE(own);
}

static int write_kubeconfig(Enroll *enroll) {
    const char *path = enroll->cluster->kubeconfig;
    CLEANUP_FREE char *token = secret_value(enroll->secret, "token"), *ca = authorities(enroll);
    CLEANUP_FREE char *staged = NULL, *backup = NULL;
    const Enrolment enrolment = {
        .account = enroll->account,
        .context = or_else(enroll->cluster->context, enroll->cluster->name),
        .server = or_else(enroll->server, enroll->source->server),
        .ca = ca,
        .tls_server_name = enroll->source->tls_server_name,
        .proxy = enroll->source->proxy,
        .insecure = enroll->source->insecure,
        .token = token,
    };
    const char *state_directory = enroll->config->daemon.state_directory;
    enroll->writes_kubeconfig = !token || !enrolment_is_written(&enrolment, path, state_directory);
    enroll->changed |= enroll->writes_kubeconfig;
    if (enroll->dry_run)
        return 0;
    if (!enroll->writes_kubeconfig)
        return try_account(enroll, path);

    int r = enrolment_stage(&enrolment, path, state_directory, &staged, &enroll->error);
    if (r >= 0)
        r = try_account(enroll, staged);
    if (r >= 0) {
        enroll->token_unused = false;
        r = enrolment_commit(staged, path, !enroll->earlier, &backup, &enroll->error);
    }
    if (r < 0 && staged)
        unlink(staged);
    if (backup)
        warn(enroll, "the kubeconfig that was there is now %s; remove it once you no longer need it", backup);
    return r;
}

static int remove_obsolete(Enroll *enroll) {
    json_object *manifest = NULL;
    JSON_FOREACH(manifest, enroll->obsolete) {
        int r = enroll->dry_run ? 0 : manifest_delete(enroll->admin, manifest, &enroll->error);
        if (r < 0)
            return r;
        note_object(enroll, "removed", manifest, true);
    }
    return 0;
}

static int carry_out(Enroll *enroll, bool ours) {
    int r = check_destination(enroll, ours);
    if (r >= 0)
        r = connect_as_admin(enroll, ours);
    if (r >= 0)
        r = check_name_is_first(enroll);
    if (r >= 0)
        r = plan(enroll);
    if (r >= 0)
        r = apply_manifests(enroll);
    if (r >= 0)
        r = obtain_token(enroll);
    if (r >= 0)
        r = write_kubeconfig(enroll);

    CLEANUP_FREE char *unheard = NULL;
    if (enroll->token_unused && manifest_delete(enroll->admin, enroll->secret, &unheard) >= 0)
        note_object(enroll, "removed", enroll->secret, true);
    return r < 0 ? r : remove_obsolete(enroll);
}

/* With the admin's credentials, since a dry run makes no others. */
static int preview_new_cluster(Enroll *enroll) {
    const char *name = enroll->cluster->name;
    Config *config = NULL;
    Preview *preview = NULL;
    int r = config_load_with_cluster(enroll->config->path, name, &config, &enroll->error);
    if (r < 0)
        return r;
    ClusterConfig *cluster = config->clusters + (config_find_cluster(config, name) - config->clusters);
    text_set(&cluster->kubeconfig, enroll->source_path);
    text_set(&cluster->context, flag_value(enroll->invocation, "context"));
    strv_free(MOVE(cluster->servers));
    if (enroll->server)
        strv_add(&cluster->servers, enroll->server);

    r = preview_new(config, NULL, name, &preview, &enroll->error);
    if (r < 0)
        return r;
    loop_run_until(preview_is_ready, preview, NEVER);
    preview_describe(preview, enroll->outcome);
    preview_free(preview);
    return 0;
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
    CLEANUP(enroll_done) Enroll enroll = { invocation, .dry_run = flag_given(invocation, "dry-run") };
    const char *server = flag_value(invocation, "server");
    CLEANUP_FREE char *url = server ? kubeconfig_server_url(server) : NULL, *origin = url ? http_origin(url) : NULL;
    if (url && (!origin || !startswith(url, "https://") || strpbrk(url, "?#@" WHITESPACE)))
        return usage_error(invocation, "--server takes a URL such as https://host:6443");

    int status = load_planned_cluster(invocation, invocation->words[0], &enroll.config, &enroll.cluster);
    if (status != 0)
        return status;
    bool ours = enrolment_recall(enroll.cluster->kubeconfig, &enroll.account);
    status = account_from_flags(invocation, &enroll.account);
    if (status != 0)
        return status;

    enroll.outcome = json_new_object();
    json_set(enroll.outcome, "applied", json_new_array());
    json_set(enroll.outcome, "removed", json_new_array());
    json_set(enroll.outcome, "warnings", json_new_array());
    if (carry_out(&enroll, ours) < 0 || (!enroll.earlier && preview_new_cluster(&enroll) < 0))
        return print_error(EXIT_FAILURE, "%s", enroll.error);
    print_outcome(&enroll);
    print_warnings(json_get_array(enroll.outcome, "warnings"));
    print_warnings(json_get_array(enroll.outcome, "unread"));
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
    .flags =
        (const Flag[]){
            { "kubeconfig", "FILE", "The admin's, if not $KUBECONFIG or ~/.kube/config" },
            { "context", "NAME", "Its context, if not the current one" },
            { "server", "URL", "The API server's address as seen from this host" },
            { "rotate", NULL, "Make a new token, and revoke the old ones" },
            ACCOUNT_FLAGS,
            { "dry-run", NULL, "List what would be done, and change nothing" },
            { 0 },
        },
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
