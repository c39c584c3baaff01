/* identity.h: which cluster a name's history came from, told by the UIDs of namespaces that never go away. */
#pragma once

#include "store/store.h"
#include "view/view.h"

typedef struct Identity {
    Store *store;
    const char *cluster;
    json_object *uids; /* by namespace */
    Usec since;        /* when the name was given to the cluster that it now stands for */
} Identity;

/* NOW counts as when the name was first configured, unless it is known already. CLUSTER must outlive it. */
int identity_new(Store *store, const char *cluster, Usec now, Identity **ret);
void identity_free(Identity *identity);
bool identity_is_kept(Store *store, const char *cluster); /* reapd has run with that name */

/* The namespaces that identify a cluster: WATCHED (the Namespaces setting) if set, else kube-system. */
char *const *identity_namespaces(char *const *watched);

/* NULL unless VIEW is of another cluster than the one remembered; then a sentence with both UIDs. */
char *identity_mismatch(const Identity *identity, const View *view);
/* Remembers VIEW's cluster. Unless it is the same as before, forgets the old one. */
void identity_accept(Identity *identity, const View *view, char *const *watched);
bool identity_has(const Identity *identity, const Object *namespace);
bool identity_is_in(const Identity *identity, const View *view); /* VIEW has a namespace that it remembers */
bool identity_is_blank(const Identity *identity);
void identity_set_since(Identity *identity, Usec since);
bool identity_same(const Identity *a, const Identity *b); /* two names for one cluster */
