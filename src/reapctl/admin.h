/* admin.h: the requests with which enroll sets an account up. Each waits for its answer, which lasts until exit. */
#pragma once

#include "kube/client.h"
#include "reapctl/account.h"

typedef struct Answer {
    int result; /* -ENOENT if the object is gone, -EACCES if it is forbidden */
    const char *error;
    json_object *json;
} Answer;

Answer request_and_wait(KubeClient *client, const char *method, const char *path, json_object *body);

const char *manifest_title(json_object *manifest);                           /* Role shop/reapd */
bool manifest_apply(KubeClient *admin, json_object *manifest, bool dry_run); /* whether that is a change */
const char *manifest_delete(KubeClient *admin, json_object *manifest);       /* returns the error, or NULL */

/* The account's objects of one kind. Without RET_FORBIDDEN, a refusal is an error like any other. */
json_object *list_owned(KubeClient *admin, const Account *account, const char *kind, bool *ret_forbidden);
/* The account's roles and bindings that are not among WANTED. Those that the admin may not list are left out, and
 * then *RET_PARTIAL is set. */
json_object *find_obsolete(KubeClient *admin, const Account *account, json_object *wanted, bool *ret_partial);

/* Fails if someone else's ServiceAccount has that name: its token would carry rights that are not reapd's. */
void check_account_is_free(KubeClient *admin, json_object *service_account);

/* FIRST says that the account has none, so that the usual name is free. */
json_object *create_secret(KubeClient *admin, const Account *account, bool first);
/* Reads *SECRET again until the cluster has put a token into it. Returns the error, or NULL. */
const char *await_token(KubeClient *admin, json_object **secret);
const char *secret_value(json_object *secret, const char *key); /* decoded; NULL if absent */
