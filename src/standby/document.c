#include "standby/document.h"

#include <errno.h>

#include "base/text.h"

/* Half of the time for which a renewal counts, so that one lost request does not cost the Lease. */
#define REQUEST_TIMEOUT (5 * SECOND)

static int take_reply(Document *document, const KubeReply *reply, char **cause) {
    bool reading = streq(document->verb, "get");
    if (reading && reply->gone) {
        json_object_put(MOVE(document->json));
        return 0;
    }
    if (reply->error) {
        bool overtaken = reply->status == 409 || (reply->gone && streq(document->verb, "update"));
        return fail(cause, overtaken ? -EAGAIN : -EIO, "%s", reply->error);
    }

    CLEANUP_JSON json_object *json = NULL;
    if (json_parse(reply->body, reply->size, &json, NULL) < 0 ||
        !streq(json_get_string(json, "kind"), document->kind) ||
        isempty(json_get_string(json_get_object(json, "metadata"), "resourceVersion")))
        return fail(cause, -EIO, "the answer is no %s", document->kind);
    json_object_put(document->json);
    document->json = MOVE(json);
    return 0;
}

static void on_reply(void *userdata, const KubeReply *reply) {
    Document *document = userdata;
    CLEANUP_FREE char *cause = NULL;
    int r = take_reply(document, reply, &cause);

    document->call = NULL;
    document->status = reply->status;
    free(MOVE(document->error));
    if (r < 0)
        document->error = xasprintf("cannot %s the %s %s/" DOCUMENT_NAME ": %s", document->verb, document->kind,
                                    document->namespace, cause);
    document->done(document, r);
}

static void request(Document *document, const char *verb, const char *method, json_object *body, DocumentDone done) {
    CLEANUP_FREE char *namespace = text_url_encode(document->namespace);
    CLEANUP_FREE char *path =
        xasprintf("/%s/%s/namespaces/%s/%s%s", strchr(document->api_version, '/') ? "apis" : "api",
                  document->api_version, namespace, document->resource, streq(method, "POST") ? "" : "/" DOCUMENT_NAME);
    const KubeRequest request = {
        .method = method,
        .path = path,
        .body = body,
        .timeout = REQUEST_TIMEOUT,
        .done = on_reply,
        .userdata = document,
    };
    document->verb = verb;
    document->done = done;
    document->call = kube_request(document->client, &request);
}

void document_read(Document *document, DocumentDone done) {
    request(document, "get", "GET", NULL, done);
}

void document_write(Document *document, json_object *draft, DocumentDone done) {
    if (document->json)
        request(document, "update", "PUT", draft, done);
    else
        request(document, "create", "POST", draft, done);
}

json_object *draft_member(json_object *draft, const char *key) {
    json_object *member = json_get_object(draft, key);
    return member ? member : json_set(draft, key, json_new_object());
}

json_object *document_draft(const Document *document) {
    json_object *draft = NULL;
    if (document->json) {
        json_object_deep_copy(document->json, &draft, NULL);
        /* The server keeps these when they are left out. */
        json_object_object_del(draft_member(must(draft), "metadata"), "managedFields");
        return draft;
    }

    draft = json_new_object();
    json_set_string(draft, "apiVersion", document->api_version);
    json_set_string(draft, "kind", document->kind);
    json_set_string(draft_member(draft, "metadata"), "name", DOCUMENT_NAME);
    return draft;
}

void document_done(Document *document) {
    kube_cancel(MOVE(document->call));
    json_object_put(MOVE(document->json));
    free(MOVE(document->namespace));
    free(MOVE(document->error));
}
