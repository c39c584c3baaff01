/* kubectl rollout undo takes a revision's number, and a StatefulSet shows only its name. A failure costs only that. */
#include "remedies/remedy.h"

#define LONGEST_WAIT (2 * SECOND)

static void on_revision(void *userdata, const KubeReply *reply) {
    Action *action = userdata;
    CLEANUP_JSON json_object *revision = NULL;
    remedy_of(action)->side_read = NULL;
    if (!reply->error && json_parse(reply->body, reply->size, &revision, NULL) >= 0)
        action->record->detail.revision = json_get_integer(revision, "revision", 0);
    remedy_of(action)->after_revision(action);
}

void number_revision(Action *action, void (*then)(Action *action)) {
    json_object *healthy = json_get_object(action->record->detail.evidence, "last_healthy");
    const char *revision = json_get_bool(healthy, "same_template") ? NULL : json_get_string(healthy, "revision");
    if (!revision || consists_of(revision, DIGITS)) {
        then(action);
        return;
    }
    CLEANUP_FREE char *namespace = text_url_encode(action->record->namespace);
    CLEANUP_FREE char *name = text_url_encode(revision);
    CLEANUP_FREE char *path = xasprintf("/apis/apps/v1/namespaces/%s/controllerrevisions/%s", namespace, name);
    const KubeRequest request = { .path = path, .timeout = LONGEST_WAIT, .done = on_revision, .userdata = action };
    remedy_of(action)->after_revision = then;
    remedy_of(action)->side_read = kube_request(cluster_of(action)->client, &request);
}
