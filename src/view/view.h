/* view.h: the facts about one cluster, and the indexes that rules need. No I/O. */
#pragma once

#include "base/set.h"
#include "kube/reflector.h"
#include "view/facts.h"

typedef struct View View;

/* Comes after the indexes were updated; BEFORE (NULL when added) stays readable during the call, its owner too.
 * AFTER is NULL when removed. It may run inside libcurl: it must not start or cancel requests. */
typedef void (*ViewChanged)(void *userdata, const Object *before, const Object *after);

View *view_new(ViewChanged changed, void *userdata); /* CHANGED may be NULL */
void view_free(View *view);
DEFINE_CLEANUP(View *, view_free)

/* Negative if not even the object's identity can be read. */
int view_put(View *view, Kind kind, const RawObject *raw);
int view_remove(View *view, Kind kind, const RawObject *raw);
/* Takes the object out as if its deletion had been seen. */
void view_forget(View *view, Kind kind, Uid uid);

/* Around a new list: the sweep removes what was marked and has not been put since. NAMESPACE limits both to the objects
 * in it, or to the Namespace of that name; NULL is everywhere. */
void view_mark(View *view, Kind kind, const char *namespace);
void view_sweep(View *view, Kind kind, const char *namespace);

const Set *view_all(const View *view, Kind kind); /* by Uid */
const Object *view_get(const View *view, Kind kind, Uid uid);
/* Indexed for nodes and namespaces; a scan for the other kinds. */
const Object *view_find(const View *view, Kind kind, const char *namespace, const char *name);
size_t view_damaged(const View *view, Kind kind);

/* The first of a list: go on with LIST_NEXT(child, siblings) or LIST_NEXT(pod, neighbours). */
const Object *view_children(const View *view, Uid owner);
const Pod *view_pods_on(const View *view, const char *node);
const Pod *view_waiting_pods(const View *view); /* unbound, and limited to certain nodes */

Mask view_roles_on(const View *view, const char *node); /* of its pods */
/* The hostPath volume that is bound to a claim, or NULL. */
const Volume *view_host_volume(const View *view, const char *namespace, const char *claim);

/* The workload that controls a pod, ReplicaSet or Job: through a ReplicaSet or Job if need be, each step checked
 * by UID and within one namespace. NULL if there is none. */
const Workload *view_workload_of(const View *view, const Object *object);
