#include "kube/status.h"

#include "base/text.h"

#define MESSAGE_LIMIT 1024
#define TEXT_BODY_LIMIT 200
#define TOO_LARGE "ResourceVersionTooLarge"

static int bounded(int64_t value) {
    return value > 0 && value < 1000 ? (int)value : 0;
}

KubeStatus kube_status_from_json(json_object *object) {
    if (!streq(json_get_string(object, "kind"), "Status"))
        return (KubeStatus){ 0 };
    json_object *details = json_get_object(object, "details"), *causes = json_get_array(details, "causes"), *cause;
    KubeStatus status = { .found = true,
                          .code = bounded(json_get_integer(object, "code", 0)),
                          .reason = xstrdup(json_get_string(object, "reason")),
                          .message = xstrdup(json_get_string(object, "message")),
                          .name = xstrdup(json_get_string(details, "name")),
                          .retry_after = bounded(json_get_integer(details, "retryAfterSeconds", 0)) * SECOND };
    JSON_FOREACH(cause, causes)
        status.too_large |= streq(json_get_string(cause, "reason"), TOO_LARGE);
    return status;
}

KubeStatus kube_status_from_protobuf(Bytes message) {
    enum {
        MESSAGE = 3,
        REASON = 4,
        DETAILS = 5,
        CODE = 6
    };
    enum {
        DETAILS_NAME = 1,
        DETAILS_CAUSES = 4,
        DETAILS_RETRY_AFTER = 5,
        CAUSE_REASON = 1
    };
    Bytes details = wire_bytes(message, DETAILS);
    return (KubeStatus){ .found = true,
                         .code = bounded((int64_t)wire_integer(message, CODE)),
                         .reason = wire_text(message, REASON),
                         .message = wire_text(message, MESSAGE),
                         .name = wire_text(details, DETAILS_NAME),
                         .too_large =
                             bytes_are(wire_bytes(wire_bytes(details, DETAILS_CAUSES), CAUSE_REASON), TOO_LARGE),
                         .retry_after = bounded((int64_t)wire_integer(details, DETAILS_RETRY_AFTER)) * SECOND };
}

KubeStatus kube_status_from_body(const char *body, size_t size) {
    Bytes kind, message;
    if (wire_unwrap((Bytes){ (const uint8_t *)body, size }, &kind, &message) >= 0)
        return bytes_are(kind, "Status") ? kube_status_from_protobuf(message) : (KubeStatus){ 0 };
    CLEANUP_JSON json_object *object = NULL;
    return json_parse(body, size, &object, NULL) >= 0 ? kube_status_from_json(object) : (KubeStatus){ 0 };
}

void kube_status_done(KubeStatus *status) {
    free(status->reason);
    free(status->message);
    free(status->name);
    *status = (KubeStatus){ 0 };
}

char *kube_status_explain(const KubeStatus *status, int code, const char *body) {
    const char *text = or_else(status->message, or_else(status->reason, ""));
    size_t size = strlen(text);
    if (!status->found && body && !strpbrk(body, "<{") && !streq(body, WIRE_MAGIC)) {
        text = body;
        size = MIN(strcspn(body, "\r\n"), TEXT_BODY_LIMIT);
    }
    CLEANUP_FREE char *shown = text_utf8(text, size, MESSAGE_LIMIT);
    if (code == 401)
        return xstrdup("the server does not accept the credentials (HTTP 401 Unauthorized)");
    if (code / 100 == 3)
        return xasprintf("the server sent a redirect, which is not followed (HTTP %d)", code);
    return xasprintf("%s (HTTP %d)", or_else(shown, "the server gave no reason"), code);
}
