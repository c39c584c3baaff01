/* One request to the API server: its credentials, its few retries, and the meaning of its reply. */
#include <errno.h>

#include "base/text.h"
#include "kube/client_state.h"
#include "kube/status.h"

#define DEFAULT_TIMEOUT (15 * SECOND)
#define THROTTLED_RETRIES 3
#define RETRY_AFTER_LIMIT (10 * SECOND)

static bool is_read(const KubeCall *call) {
    return streq(call->method, "GET");
}

/* The server passes these on to a kubelet, so their failures say nothing about the server. */
static bool is_relayed(const KubeCall *call) {
    CLEANUP_FREE char *path = xstrndup(call->path, strcspn(call->path, "?"));
    const char *pod = strstr(path, "/pods/");
    return pod && endswith(pod + strlen("/pods/"), "/log");
}

static void finish(KubeCall *call, const KubeReply *reply) {
    KubeRequest request = call->request;
    kube_cancel(call);
    if (request.done)
        request.done(request.userdata, reply);
}

static void give_up(KubeCall *call, const char *why) {
    CLEANUP_FREE char *error = xstrdup(why);
    finish(call, &(KubeReply){ .error = error, .sent = call->sent, .body = "" });
}

static int on_stream(void *userdata, const HttpReply *head, const char *bytes, size_t size) {
    KubeCall *call = userdata;
    if (!call->answered) {
        server_clock_observe(&call->client->clock, head->date, call->sent_at, clock_boot());
        kube_client_answered(call->client, call->server);
    }
    call->answered = true;
    return call->request.stream(call->request.userdata, head, bytes, size);
}

static bool may_send(void *userdata) {
    KubeCall *call = userdata;
    call->withdrawn = call->request.may_send && !call->request.may_send(call->request.userdata);
    return !call->withdrawn;
}

static bool server_at_fault(const KubeCall *call, const HttpReply *reply) {
    if (call->withdrawn || (is_relayed(call) && reply->sent))
        return false;
    if (reply->status == 0)
        return reply->timed_out || !call->answered;
    return reply->status >= 500 && is_read(call);
}

/* How long to wait before sending it again, or NEVER. A 401 or 429 means that a write did not happen. */
static Usec retry_delay(KubeCall *call, const HttpReply *reply) {
    KubeClient *client = call->client;
    if (reply->status == 401) {
        credentials_refused(client->credentials, call->serial);
        return call->refusals++ == 0 ? 0 : NEVER;
    }
    if (reply->status == 429 && !call->request.takes_429 && call->throttles++ < THROTTLED_RETRIES &&
        reply->retry_after <= RETRY_AFTER_LIMIT)
        return MAX(reply->retry_after, SECOND);
    if (!server_at_fault(call, reply))
        return NEVER;

    kube_client_fail_over(client, call->server);
    /* A watch's owner has to know that it changed servers. */
    bool repeatable = is_read(call) ? !call->answered && !call->request.watch : !reply->sent;
    return repeatable && ++call->failovers < strv_length(client->servers) ? 0 : NEVER;
}

static void prepare(void *userdata);

static void on_reply(void *userdata, const HttpReply *reply) {
    KubeCall *call = userdata;
    call->http = NULL;
    bool failed = reply->status / 100 != 2;
    CLEANUP(kube_status_done) KubeStatus status = { 0 };
    if (failed)
        status = kube_status_from_body(reply->body, reply->size);
    /* An error page has the date of whichever proxy made it. */
    if (!call->answered && (!failed || status.found))
        server_clock_observe(&call->client->clock, reply->date, call->sent_at, clock_boot());
    if (!call->answered && !failed)
        kube_client_answered(call->client, call->server);

    Usec delay = retry_delay(call, reply);
    if (usec_add(clock_boot(), delay) < call->deadline) {
        call->timer.fire = prepare;
        timer_start(&call->timer, delay);
        return;
    }

    CLEANUP_FREE char *error = NULL;
    if (reply->status == 0)
        error = xasprintf("%s %s: %s", reply->sent ? "no whole reply from" : "cannot reach", call->shown_server,
                          reply->error);
    else if (failed)
        error = kube_status_explain(&status, reply->status, reply->body);
    finish(call,
           &(KubeReply){ .status = reply->status,
                         .error = error,
                         .sent = reply->sent,
                         .gone = reply->status == 404 && streq(status.reason, "NotFound") && !isempty(status.name),
                         .timed_out = reply->timed_out,
                         .retry_after = reply->retry_after,
                         .content_type = reply->content_type,
                         .body = reply->body,
                         .size = reply->size });
}

/* A write tells the server when to give up. Otherwise --request-timeout decides how late it can land. */
static char *url_of(const KubeCall *call) {
    const char *server = call->client->servers[call->client->server];
    if (is_read(call))
        return xasprintf("%s%s", server, call->path);
    int seconds = (int)(MAX(call->deadline - clock_boot(), 0) / SECOND) + 1;
    return xasprintf("%s%s%ctimeout=%ds", server, call->path, strchr(call->path, '?') ? '&' : '?', seconds);
}

static void send_with(KubeCall *call, const Authentication *authentication) {
    KubeClient *client = call->client;
    CLEANUP_FREE char *url = url_of(call);
    CLEANUP_STRV char **headers = strv_copy(call->headers);
    STRV_FOREACH(header, client->config->impersonation)
        strv_add(&headers, *header);
    if (authentication->authorization && startswith(url, "https://"))
        strv_add(&headers, authentication->authorization);
    kube_client_use_certificate(client, authentication);

    text_set(&call->shown_server, client->shown_server);
    call->server = client->server;
    call->serial = authentication->serial;
    call->sent_at = clock_boot();
    Usec timeout = call->request.watch ? call->request.timeout : call->deadline - call->sent_at;
    call->http = http_start(client->http, &(HttpRequest){ .method = call->method,
                                                          .url = url,
                                                          .headers = headers,
                                                          .body = call->body,
                                                          .timeout = MAX(timeout, MSEC),
                                                          .idle_timeout = call->request.idle_timeout,
                                                          .bulk = call->request.bulk,
                                                          .watch = call->request.watch,
                                                          .may_hang = is_relayed(call),
                                                          .limit = call->request.limit,
                                                          .stream = call->request.stream ? on_stream : NULL,
                                                          .may_send = may_send,
                                                          .done = on_reply,
                                                          .userdata = call });
}

static void attempt(void *userdata) {
    KubeCall *call = userdata;
    KubeClient *client = call->client;
    const char *refusal = call->abandoned ? call->abandoned : client->config_error;
    if (client->read_only && !is_read(call))
        refusal = "this is a dry run, which sends no write";
    else if (!refusal && clock_boot() >= call->deadline)
        refusal = call->waiting ? "timed out waiting for the exec plugin" : "timed out before it could be sent";
    if (refusal) {
        give_up(call, refusal);
        return;
    }

    CLEANUP_FREE char *error = NULL;
    Authentication authentication;
    int r = credentials_get(client->credentials, &authentication, &error);
    call->waiting = r == -EAGAIN;
    if (call->waiting)
        timer_start(&call->timer, call->deadline - clock_boot());
    else if (r < 0)
        give_up(call, error);
    else if (!may_send(call))
        give_up(call, "the request was withdrawn before it was sent");
    else
        send_with(call, &authentication);
}

/* The attempt follows in the next turn of the loop, because a changed kubeconfig can cancel this call. */
static void prepare(void *userdata) {
    KubeCall *call = userdata;
    call->timer.fire = attempt;
    timer_start(&call->timer, 0);
    kube_client_refresh(call->client);
}

static void add_header(KubeCall *call, const char *name, const char *value) {
    strv_addf(&call->headers, "%s: %s", name, value);
}

KubeCall *kube_request(KubeClient *client, const KubeRequest *request) {
    KubeCall *call = NEW(KubeCall);
    call->client = client;
    call->request = *request;
    call->method = xstrdup(or_else(request->method, "GET"));
    call->path = xstrdup(request->path);
    call->deadline = usec_add(clock_boot(), request->timeout > 0 ? request->timeout : DEFAULT_TIMEOUT);
    add_header(call, "Accept", or_else(request->accept, "application/json"));
    if (request->body) {
        const char *usual = streq(call->method, "PATCH") ? "application/merge-patch+json" : "application/json";
        add_header(call, "Content-Type", or_else(request->content_type, usual));
        call->body = xstrdup(json_text(request->body));
    }
    LIST_INSERT_HEAD(&client->calls, call, siblings);
    call->timer = (Timer){ .fire = prepare, .userdata = call };
    timer_start(&call->timer, 0);
    return call;
}
