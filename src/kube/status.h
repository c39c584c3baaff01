/* status.h: the Status object with which an API server explains an error, in JSON or protobuf. No I/O. */
#pragma once

#include "base/json.h"
#include "kube/wire.h"

typedef struct KubeStatus {
    bool found;
    int code;
    char *reason, *message;
    char *name;     /* of the object that it is about */
    bool too_large; /* the server has not reached the resourceVersion that was asked for */
    Usec retry_after;
} KubeStatus;

KubeStatus kube_status_from_json(json_object *object);
KubeStatus kube_status_from_protobuf(Bytes message);
KubeStatus kube_status_from_body(const char *body, size_t size);
void kube_status_done(KubeStatus *status);

/* A sentence for a reply with this HTTP status. BODY is quoted only if it is plain text. */
char *kube_status_explain(const KubeStatus *status, int code, const char *body);
