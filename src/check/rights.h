/* rights.h: the least permissions that a cluster's configuration needs. rbac and enroll grant them, and check asks
 * the API server for each. */
#pragma once

#include "config/config.h"

typedef enum Need {
    NEED_TO_READ,
    NEED_NOW,       /* a live rule or another setting uses it by itself */
    NEED_WHEN_LIVE, /* only rules in dry run would */
    NEED_SOMETIMES, /* for an operator's command, or for something that blocks no action */
} Need;

/* Strings are literals, or lent by the configuration. */
typedef struct Right {
    const char *group, *resource; /* the resource may have its subresource: pods/log */
    const char *verb;
    const char *namespace; /* NULL is cluster-wide */
    const char *name;      /* NULL is any object */
    const char *purpose;   /* follows "to" */
    Need need;
} Right;

typedef struct Rights {
    Right *items; /* no two alike */
    size_t count;
    /* {"UPDATE nodes": [CHANGE, ...], "CREATE events": ...}: all that its writes may do. A change is a glob for one of
     * FIELD, metadata.FIELD, spec.FIELD, status.FIELD, data.KEY, label:KEY, annotation:KEY, taint:KEY and
     * finalizer:NAME. With + before it, that may only be added, and with - only removed. */
    json_object *changes;
} Rights;

Rights rights_needed(const Config *config, const ClusterConfig *cluster);
void rights_done(Rights *rights);
