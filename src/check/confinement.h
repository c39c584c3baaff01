/* confinement.h: writes that a confined account is refused. Each is sent as a dry run, which changes nothing. */
#pragma once

#include "config/config.h"

/* A line of the kubeconfig that enroll writes, which goes on with one of the three words. */
#define ACCESS_LINE "# Access: "
#define ACCESS_READ_ONLY "read-only"
#define ACCESS_CONFINED "confined"
#define ACCESS_UNCONFINED "unconfined"

/* The account may not read its policy. So the refusal of this one finalizer goes on to list all that the policy allows
 * on a node, after these words. */
#define TRIED_FINALIZER "reapd.invalid/check"
#define ALLOWED_ON_NODES ". On a node it may change: "

/* [{what, method, collection, body}]. `what` follows "may". A PATCH needs an object: its `lookup` is a path to get. */
json_object *forbidden_writes(const ClusterConfig *cluster);
char *forbidden_write_path(json_object *write, json_object *looked_up); /* NULL if there is no object to try it on */
