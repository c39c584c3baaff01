/* admin.h: the requests with which enroll sets an account up. Each waits for its answer, which lasts until exit. */
#pragma once

#include "kube/client.h"
#include "reapctl/account.h"

typedef struct Answer {
    int result; /* -ENOENT if the object is gone, -EACCES if it is forbidden, -ENOTSUP for an unknown path */
    const char *error;
    json_object *json;
} Answer;

Answer request_and_wait(KubeClient *client, const char *method, const char *path, json_object *body);

const char *manifest_title(json_object *manifest);                           /* Role shop/reapd */
json_object *manifest_read(KubeClient *admin, json_object *manifest);        /* NULL if there is none */
bool manifest_apply(KubeClient *admin, json_object *manifest, bool dry_run); /* whether that is a change */
const char *manifest_delete(KubeClient *admin, json_object *manifest);       /* returns the error, or NULL */

/* The account's objects of one kind. Without RET_FORBIDDEN, a refusal is an error like any other. */
json_object *list_owned(KubeClient *admin, const Account *account, const char *kind, bool *ret_forbidden);
/* The account's roles, policies and bindings that are not among WANTED. Those that the admin may not list are left out,
 * and then *RET_PARTIAL is set. */
json_object *find_obsolete(KubeClient *admin, const Account *account, json_object *wanted, bool *ret_partial);

/* All that was made for the account, its tokens first. */
json_object *find_all_of(KubeClient *admin, const Account *account, bool *ret_partial);

/* Its ServiceAccount, or NULL. Fails if someone else's has that name: that token's rights would not be reapd's. */
json_object *read_account(KubeClient *admin, const Account *account);
const char *other_host_of(json_object *service_account, const Config *config); /* that enrolled it, or NULL */
Answer try_policies(KubeClient *admin); /* whether the server has admission policies, and this admin may see them */

/* FIRST says that the account has none, so that the usual name is free. */
json_object *create_secret(KubeClient *admin, const Account *account, bool first);
/* Reads *SECRET again until the cluster has put a token into it. Returns the error, or NULL. */
const char *await_token(KubeClient *admin, json_object **secret);
const char *secret_value(json_object *secret, const char *key); /* decoded; NULL if absent */
