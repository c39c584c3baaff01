/* document.h: the one object named "reapd" in a collection, read and replaced whole. Every write is conditional on
 * the version that was last seen, so two hosts never overwrite each other. */
#pragma once

#include "kube/client.h"

#define DOCUMENT_NAME "reapd"

typedef struct Document Document;

/* Runs from the loop. RESULT is 0; or -EAGAIN if someone else wrote first; or -EIO. The document has the error. */
typedef void (*DocumentDone)(Document *document, int result);

/* Embedded in its owner, who fills in the first five members. */
struct Document {
    KubeClient *client;
    const char *api_version, *kind, *resource;
    char *namespace; /* owned */

    json_object *json; /* as last read or written; NULL if there is none */
    char *error;
    int status; /* of the last reply */

    KubeCall *call;
    const char *verb;
    DocumentDone done;
};

/* One request at a time. */
void document_read(Document *document, DocumentDone done);
/* A copy to change and write, which keeps whatever others have added. */
json_object *document_draft(const Document *document);
void document_write(Document *document, json_object *draft, DocumentDone done); /* DRAFT is lent */
void document_done(Document *document);                                         /* cancels its request */

json_object *draft_member(json_object *draft, const char *key); /* that object, which is added if need be */
