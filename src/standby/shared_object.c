#include "standby/shared_object.h"

#include <errno.h>

#include "base/text.h"

/* Half of the time for which a renewal counts, so that one lost request does not cost the Lease. */
#define REQUEST_TIMEOUT (5 * SECOND)

static int take_reply(SharedObject *object, const KubeReply *reply, char **cause) {
    bool reading = streq(object->verb, "get");
    if (reading && reply->gone) {
        json_object_put(MOVE(object->json));
        return 0;
    }
    if (reply->error) {
        bool conflict = reply->status == 409 || (reply->gone && streq(object->verb, "update"));
        return fail(cause, conflict ? -EAGAIN : -EIO, "%s", reply->error);
    }

    CLEANUP_JSON json_object *json = NULL;
    if (json_parse(reply->body, reply->size, &json, NULL) < 0 || !streq(json_get_string(json, "kind"), object->kind) ||
        isempty(json_get_string(json_get_object(json, "metadata"), "resourceVersion")))
        return fail(cause, -EIO, "the answer is no %s", object->kind);
    json_replace(&object->json, MOVE(json));
    return 0;
}

static void on_reply(void *userdata, const KubeReply *reply) {
    SharedObject *object = userdata;
    CLEANUP_FREE char *cause = NULL;
    int r = take_reply(object, reply, &cause);

    object->call = NULL;
    object->status = reply->status;
    free(MOVE(object->error));
    if (r < 0)
        object->error = xasprintf("cannot %s the %s %s/" SHARED_OBJECT_NAME ": %s", object->verb, object->kind,
                                  object->namespace, cause);
    object->done(object, r);
}

static void request(SharedObject *object, const char *verb, const char *method, json_object *body,
                    SharedObjectDone done) {
    CLEANUP_FREE char *namespace = text_url_encode(object->namespace);
    CLEANUP_FREE char *path =
        xasprintf("/%s/%s/namespaces/%s/%s%s", strchr(object->api_version, '/') ? "apis" : "api", object->api_version,
                  namespace, object->resource, streq(method, "POST") ? "" : "/" SHARED_OBJECT_NAME);
    const KubeRequest request = {
        .method = method,
        .path = path,
        .body = body,
        .timeout = REQUEST_TIMEOUT,
        .done = on_reply,
        .userdata = object,
    };
    object->verb = verb;
    object->done = done;
    object->call = kube_request(object->client, &request);
}

void shared_object_read(SharedObject *object, SharedObjectDone done) {
    request(object, "get", "GET", NULL, done);
}

void shared_object_write(SharedObject *object, json_object *draft, SharedObjectDone done) {
    if (object->json)
        request(object, "update", "PUT", draft, done);
    else
        request(object, "create", "POST", draft, done);
}

json_object *draft_member(json_object *draft, const char *key) {
    json_object *member = json_get_object(draft, key);
    return member ? member : json_set(draft, key, json_new_object());
}

json_object *shared_object_draft(const SharedObject *object) {
    json_object *draft = NULL;
    if (object->json) {
        json_object_deep_copy(object->json, &draft, NULL);
        /* The server keeps these when they are left out. */
        json_object_object_del(draft_member(must(draft), "metadata"), "managedFields");
        return draft;
    }

    draft = json_new_object();
    json_set_string(draft, "apiVersion", object->api_version);
    json_set_string(draft, "kind", object->kind);
    json_set_string(draft_member(draft, "metadata"), "name", SHARED_OBJECT_NAME);
    return draft;
}

void shared_object_done(SharedObject *object) {
    kube_cancel(MOVE(object->call));
    json_object_put(MOVE(object->json));
    free(MOVE(object->namespace));
    free(MOVE(object->error));
}
