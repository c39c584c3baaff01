/* redact.h: what a recording may hold of an object: the fields that reapd reads, less all free text. So it has no
 * environment, command, container message or foreign annotation. */
#pragma once

#include "kube/reflector.h"

/* Stands for the rest of a pod template, so that any change to it still shows. */
#define TEMPLATE_HASH_KEY "reapd/template-hash"

/* NODE_ANNOTATIONS are further keys to keep on nodes. NULL if the object's metadata cannot be read. */
json_object *redact(Kind kind, const RawObject *raw, char *const *node_annotations);
