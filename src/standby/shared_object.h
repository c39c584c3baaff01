/* shared_object.h: the one object named "reapd" in a collection, read and replaced whole. Every write is conditional on
 * the version that was last seen, so two hosts never overwrite each other. */
#pragma once

#include "kube/client.h"

#define SHARED_OBJECT_NAME "reapd"

typedef struct SharedObject SharedObject;

/* Runs from the loop. RESULT is 0; or -EAGAIN if someone else wrote first; or -EIO. The object has the error. */
typedef void (*SharedObjectDone)(SharedObject *object, int result);

/* Embedded in its owner, who fills in the first five members. */
struct SharedObject {
    KubeClient *client;
    const char *api_version, *kind, *resource;
    char *namespace; /* owned */

    json_object *json; /* as last read or written; NULL if there is none */
    char *error;
    int status; /* of the last reply */

    KubeCall *call;
    const char *verb;
    SharedObjectDone done;
};

/* One request at a time. */
void shared_object_read(SharedObject *object, SharedObjectDone done);
/* A copy to change and write, which keeps whatever others have added. */
json_object *shared_object_draft(const SharedObject *object);
void shared_object_write(SharedObject *object, json_object *draft, SharedObjectDone done); /* DRAFT is lent */
void shared_object_done(SharedObject *object);                                             /* cancels its request */

json_object *draft_member(json_object *draft, const char *key); /* that object, which is added if need be */
