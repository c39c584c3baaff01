#include "prometheus/query.h"

#include <errno.h>
#include <inttypes.h>

#include "base/base64.h"
#include "base/loop.h"
#include "base/secret.h"
#include "base/text.h"
#include "http/http.h"
#include "http/pem.h"

#define QUOTE_LIMIT 200

/* The label of the series in an answer that speak of the data as a whole. */
#define UNLESS "unless on (namespace, pod, uid)"
#define REMARK "reapd"

struct UsageRequest {
    HttpClient *client;
    char *doubt; /* about the password */
    Timer failure;
    char *selector;
    NodeUsage usage;
    UsageRequestDone done;
    void *userdata;
};

static void add_remark(Buffer *query, const char *remark, const char *condition) {
    buffer_printf(query, " or label_replace(%s, \"" REMARK "\", \"%s\", \"\", \"\")", condition, remark);
}

/* One query, so that all its parts come from the same one of several replicas. */
static char *build_query(const char *selector, Usec span) {
    const char *comma = selector ? "," : "";
    /* A mirror pod's owner is its node. */
    CLEANUP_FREE char *owned = xasprintf("kube_pod_info{created_by_kind!=\"DaemonSet\",created_by_kind!=\"Node\"%s%s}",
                                         comma, or_else(selector, ""));
    /* Where a scrape has renamed the label, `node` is the exporter's own, and every other node would seem unused. */
    CLEANUP_FREE char *any =
        xasprintf("kube_pod_info{node!=\"\",exported_node=\"\"%s%s}", comma, or_else(selector, ""));
    CLEANUP_FREE char *present = xasprintf("count(%s)", any);
    int64_t seconds = (span + SECOND - 1) / SECOND;

    /* A pod that has finished does not use its node. */
    CLEANUP_FREE char *finished =
        xasprintf("kube_pod_status_phase{phase=~\"Succeeded|Failed\"%s%s}", comma, or_else(selector, ""));
    CLEANUP_FREE char *in_use = xasprintf("count by (node) (%s " UNLESS " %s == 1)", owned, finished);

    Buffer query = { 0 };
    buffer_add_text(&query, in_use);
    add_remark(&query, "present", present);
    if (seconds == 0)
        return buffer_take(&query);

    /* NodeReaper's query looks once in each evaluation interval. The second finds pods that ran between looks. */
    buffer_printf(&query, " or max_over_time((%s)[%" PRId64 "s:])", in_use, seconds);
    buffer_printf(&query,
                  " or count by (node) (max_over_time(%s[%" PRId64 "s]) " UNLESS " %s offset %" PRId64 "s == 1)", owned,
                  seconds, finished, seconds);
    CLEANUP_FREE char *gap =
        xasprintf("count(absent(%s offset %" PRId64 "s) or max_over_time(absent(%s)[%" PRId64 "s:%" PRId64 "s]))", any,
                  seconds, any, seconds, MAX(seconds / 10, 1));
    add_remark(&query, "gap", gap);
    return buffer_take(&query);
}

static int refuse_quoting(char **error, const char *lead, const char *words) {
    CLEANUP_FREE char *quote = text_utf8(words, strlen(words), QUOTE_LIMIT);
    return fail(error, -EBADMSG, "%s: %s", lead, quote);
}

static int check_reply(const HttpReply *reply, json_object *answer, char **error) {
    if (reply->status == 0)
        return fail(error, -EIO, "cannot ask Prometheus: %s", reply->error);
    if (streq(json_get_string(answer, "status"), "error"))
        return refuse_quoting(error, "Prometheus refused the query", or_else(json_get_string(answer, "error"), "?"));
    if (reply->status != 200)
        return fail(error, -EIO, "Prometheus answered HTTP %d; check %s", reply->status,
                    reply->status == 401 || reply->status == 403 ? "the credentials" : "PrometheusURL");

    json_object *data = json_get_object(answer, "data");
    if (!streq(json_get_string(answer, "status"), "success") || !json_get_array(data, "result") ||
        !streq(json_get_string(data, "resultType"), "vector"))
        return fail(error, -EBADMSG, "what answers at PrometheusURL is not Prometheus's query API");

    json_object *warnings = json_get_array(answer, "warnings");
    if (json_length(warnings) > 0)
        return refuse_quoting(error, "Prometheus warns that its answer may be partial",
                              or_else(json_object_get_string(json_object_array_get_idx(warnings, 0)), "?"));
    /* VictoriaMetrics gives no warning when a storage node is away. */
    if (json_get_bool(answer, "isPartial"))
        return fail(error, -EBADMSG, "Prometheus marks its answer as partial; check its storage nodes");
    return 0;
}

static void read_series(UsageRequest *request, json_object *result) {
    NodeUsage *usage = &request->usage;
    bool present = false;
    bool gap = false;
    json_object *series;
    JSON_FOREACH(series, result) {
        json_object *labels = json_get_object(series, "metric");
        present |= streq(json_get_string(labels, REMARK), "present");
        gap |= streq(json_get_string(labels, REMARK), "gap");
        if (!isempty(json_get_string(labels, "node")))
            strv_add(&usage->used, json_get_string(labels, "node"));
    }

    usage->unbroken = present && !gap;
    if (!present)
        text_setf(&usage->error,
                  "Prometheus has no kube_pod_info{%s} with each pod's own node label; check kube-state-metrics%s",
                  or_else(request->selector, ""), request->selector ? " and PrometheusSelector" : "");
}

void usage_request_cancel(UsageRequest *request) {
    if (!request)
        return;
    if (request->client)
        http_client_free(request->client);
    timer_done(&request->failure);
    node_usage_done(&request->usage);
    free(request->selector);
    free(request->doubt);
    free(request);
}

static void finish(void *userdata) {
    UsageRequest *request = userdata;
    UsageRequest ended = *request;
    request->usage = (NodeUsage){ 0 };
    usage_request_cancel(request);
    ended.done(ended.userdata, ended.usage);
}

static void on_reply(void *userdata, const HttpReply *reply) {
    UsageRequest *request = userdata;
    CLEANUP_JSON json_object *answer = NULL;
    CLEANUP_FREE char *cause = NULL;
    if (reply->status != 0 && json_parse(reply->body, reply->size, &answer, &cause) == -E2BIG)
        text_setf(&request->usage.error, "Prometheus's answer is too large: %s", cause);
    else if (check_reply(reply, answer, &request->usage.error) >= 0)
        read_series(request, json_get_array(json_get_object(answer, "data"), "result"));
    else if (reply->status == 401 && request->doubt)
        text_setf(&request->usage.error, "%s%s", request->usage.error, request->doubt);
    finish(request);
}

static int add_authorization(UsageRequest *request, const ClusterConfig *config, char ***headers, char **error) {
    const char *path = config->prometheus_user ? config->prometheus_password_file : config->prometheus_token_file;
    if (!path)
        return 0;
    CLEANUP_FREE char *secret = NULL;
    int r = config->prometheus_user ? secret_read_password(path, &secret, error)
                                    : secret_read_word(path, "token", &secret, error);
    if (r < 0)
        return r;

    CLEANUP_FREE char *header = NULL;
    if (config->prometheus_user) {
        CLEANUP_FREE char *pair = xasprintf("%s:%s", config->prometheus_user, secret);
        request->doubt = secret_password_doubt(secret, path);
        CLEANUP_FREE char *encoded = base64_encode(pair);
        header = xasprintf("Authorization: Basic %s", encoded);
    } else
        header = xasprintf("Authorization: Bearer %s", secret);
    strv_add(headers, header);
    return 0;
}

static int read_authority(const char *path, char **ret, char **error) {
    int r = path ? pem_read(path, ret, error) : 0;
    if (r >= 0 && path && !pem_has_certificate(*ret))
        return fail(error, -EINVAL, "%s holds no PEM certificate", path);
    return r;
}

static char *query_url(const ClusterConfig *config, Usec span) {
    CLEANUP_FREE char *query = build_query(config->prometheus_selector, span);
    CLEANUP_FREE char *encoded = text_url_encode(query);
    size_t length = strlen(config->prometheus_url);
    while (config->prometheus_url[length - 1] == '/')
        length--;
    return xasprintf("%.*s/api/v1/query?query=%s", (int)length, config->prometheus_url, encoded);
}

UsageRequest *prometheus_ask(const ClusterConfig *config, Usec span, UsageRequestDone done, void *userdata) {
    UsageRequest *request = NEW(UsageRequest);
    *request = (UsageRequest){
        .failure = { .fire = finish, .userdata = request },
        .selector = xstrdup(config->prometheus_selector),
        .usage.span = span,
        .done = done,
        .userdata = userdata,
    };

    CLEANUP_STRV char **headers = NULL;
    CLEANUP_FREE char *authority = NULL;
    CLEANUP_FREE char *error = NULL;
    if (add_authorization(request, config, &headers, &error) < 0 ||
        read_authority(config->prometheus_ca_file, &authority, &error) < 0) {
        text_setf(&request->usage.error, "cannot ask Prometheus: %s", error);
        timer_start(&request->failure, 0);
        return request;
    }

    /* Otherwise a cache on the way could answer a removal's last query with an old answer. */
    strv_add(&headers, "Cache-Control: no-cache");
    CLEANUP_FREE char *url = query_url(config, span);
    const HttpRequest query = { .url = url,
                                .headers = headers,
                                .timeout = config->prometheus_timeout,
                                .may_hang = true,
                                .done = on_reply,
                                .userdata = request };
    request->client = http_client_new(&(HttpOptions){ .ca = authority });
    http_start(request->client, &query);
    return request;
}
