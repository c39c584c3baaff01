#include "kube/credentials.h"

#include <errno.h>

#include "base/child.h"
#include "base/loop.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/yaml.h"
#include "http/pem.h"

#define PLUGIN_TIMEOUT (20 * SECOND)
/* A plugin that has failed is not run again for this long, or every watch of the cluster would run it. */
#define PLUGIN_BACKOFF (3 * SECOND)
#define RENEW_AHEAD_LIMIT (2 * MINUTE)
#define DIAGNOSTICS_SHOWN 300
#define NO_TIME "0001-01-01T00:00:00Z" /* as Go writes it */

struct Credentials {
    const Kubeconfig *config;
    void (*answered)(void *userdata);
    void *userdata;
    char *authorization;

    /* The rest is about the plugin. Times are clock_boot(). */
    Child *child;
    char *certificate, *key, *failure;
    uint64_t serial;
    Usec valid_until, backoff_until;
    Usec stated_expiry;
    bool refused;
    Timer renewal;
};

static int read_token_file(Credentials *credentials, char **error) {
    CLEANUP_FREE char *token = NULL;
    CLEANUP_FREE char *problem = NULL;
    if (secret_read_word(credentials->config->token_file, "token", &token, &problem) >= 0)
        text_setf(&credentials->authorization, "Authorization: Bearer %s", token);
    /* The last good token serves while the file is being replaced. */
    return credentials->authorization ? 0 : fail(error, -ENOKEY, "tokenFile: %s", problem);
}

/* The expiry is by this host's clock, which may be wrong. So what looks expired on arrival is still tried. */
static void plan_renewal(Credentials *credentials, Usec expiry) {
    Usec life = expiry == NEVER ? NEVER : expiry - clock_wall();
    credentials->valid_until = usec_add(clock_boot(), life > 0 ? MAX(life, SECOND / 2) : PLUGIN_BACKOFF);
    /* A plugin with a cache of its own gives the same answer until that expires. */
    bool worthwhile = expiry != NEVER && life > PLUGIN_BACKOFF && expiry != credentials->stated_expiry;
    timer_start(&credentials->renewal, worthwhile ? life - MIN(life / 4, RENEW_AHEAD_LIMIT) : NEVER);
    credentials->stated_expiry = expiry;
}

static int accept_answer(Credentials *credentials, const char *output, char **error) {
    const char *version = credentials->config->exec.api_version;
    CLEANUP_JSON json_object *documents = NULL;
    json_object *answer = yaml_parse(output, "", &documents, NULL) < 0 ? NULL : json_object_array_get_idx(documents, 0);
    const char *kind = json_get_string(answer, "kind");
    if (kind ? !streq(kind, "ExecCredential") : !json_get_string(answer, "apiVersion"))
        return fail(error, -EBADMSG, "it printed no ExecCredential");
    if (!streq(json_get_string(answer, "apiVersion"), version))
        return fail(error, -EBADMSG, "its apiVersion is not %s, as in the kubeconfig", version);

    json_object *status = json_get_object(answer, "status");
    CLEANUP_FREE char *token = secret_trim(or_else(json_get_string(status, "token"), ""));
    const char *certificate = or_else(json_get_string(status, "clientCertificateData"), NULL);
    const char *key = or_else(json_get_string(status, "clientKeyData"), "");
    if (!token && !certificate)
        return fail(error, -EBADMSG, "it gave neither a token nor a certificate");
    CLEANUP(client_certificate_done) ClientCertificate parsed = { 0 };
    if (certificate && client_certificate_parse(&parsed, certificate, key, error) < 0)
        return -EBADMSG;
    Usec expiry = NEVER;
    const char *timestamp = json_get_string(status, "expirationTimestamp");
    if (timestamp && !streq(timestamp, NO_TIME) && time_parse(timestamp, &expiry) < 0)
        return fail(error, -EBADMSG, "its expirationTimestamp is not an RFC 3339 time");

    free(credentials->authorization);
    credentials->authorization = token ? xasprintf("Authorization: Bearer %s", token) : NULL;
    text_set(&credentials->certificate, certificate);
    text_set(&credentials->key, certificate ? key : NULL);
    credentials->serial++;
    plan_renewal(credentials, expiry);
    return 0;
}

/* Standard output is never quoted, since it may hold a secret. */
static char *explain_run(Credentials *credentials, const ChildResult *result) {
    const ExecPlugin *plugin = &credentials->config->exec;
    if (result->status == 0) {
        CLEANUP_FREE char *error = NULL;
        if (accept_answer(credentials, result->output, &error) >= 0)
            return NULL;
        return xasprintf("exec plugin %s: %s", plugin->argv[0], error);
    }

    const char *detail = result->not_found ? or_else(plugin->install_hint, "") : result->diagnostics;
    CLEANUP_STRV char **words = strv_split(detail, " \t\r\n");
    CLEANUP_FREE char *line = strv_join(words, " ");
    CLEANUP_FREE char *shown = text_utf8(line, strlen(line), DIAGNOSTICS_SHOWN);
    const char *separator = isempty(shown) ? "" : ": ";
    if (result->error)
        return xasprintf("exec plugin: %s%s%s", result->error, separator, shown);
    return xasprintf("exec plugin %s exited with status %d%s%s", plugin->argv[0], result->status, separator, shown);
}

static void on_plugin_done(void *userdata, const ChildResult *result) {
    Credentials *credentials = userdata;
    credentials->child = NULL;
    free(credentials->failure);
    credentials->failure = explain_run(credentials, result);
    credentials->backoff_until = credentials->failure || credentials->refused ? clock_boot() + PLUGIN_BACKOFF : 0;
    credentials->refused = false;
    credentials->answered(credentials->userdata);
}

static void run_plugin(void *userdata) {
    Credentials *credentials = userdata;
    if (!credentials->child)
        credentials->child = child_start(&(ChildRequest){ .argv = credentials->config->exec.argv,
                                                          .environment = credentials->config->exec.environment,
                                                          .timeout = PLUGIN_TIMEOUT,
                                                          .needs_whole_output = true,
                                                          .done = on_plugin_done,
                                                          .userdata = credentials });
}

Credentials *credentials_new(const Kubeconfig *config, void (*answered)(void *userdata), void *userdata) {
    Credentials *credentials = NEW(Credentials);
    credentials->config = config;
    credentials->answered = answered;
    credentials->userdata = userdata;
    credentials->renewal = (Timer){ .fire = run_plugin, .userdata = credentials };
    if (config->token)
        credentials->authorization = xasprintf("Authorization: Bearer %s", config->token);
    else if (config->basic)
        credentials->authorization = xasprintf("Authorization: Basic %s", config->basic);
    return credentials;
}

void credentials_free(Credentials *credentials) {
    if (!credentials)
        return;
    child_cancel(credentials->child);
    timer_done(&credentials->renewal);
    free(credentials->authorization);
    free(credentials->certificate);
    free(credentials->key);
    free(credentials->failure);
    free(credentials);
}

int credentials_get(Credentials *credentials, Authentication *ret, char **error) {
    const Kubeconfig *config = credentials->config;
    if (config->token_file && read_token_file(credentials, error) < 0)
        return -ENOKEY;
    if (config->exec.argv && clock_boot() >= credentials->valid_until) {
        if (credentials->failure && clock_boot() < credentials->backoff_until)
            return fail(error, -ENOKEY, "%s", credentials->failure);
        run_plugin(credentials);
        return -EAGAIN;
    }
    *ret = (Authentication){ .authorization = credentials->authorization,
                             .certificate = config->exec.argv ? credentials->certificate : config->certificate,
                             .key = config->exec.argv ? credentials->key : config->key,
                             .serial = credentials->serial };
    return 0;
}

void credentials_refused(Credentials *credentials, uint64_t serial) {
    if (serial != credentials->serial || clock_boot() < credentials->backoff_until)
        return;
    credentials->valid_until = 0;
    credentials->refused = true;
}
