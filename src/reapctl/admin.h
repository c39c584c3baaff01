/* admin.h: the requests with which enroll sets an account up. Each waits for its answer. */
#pragma once

#include "kube/client.h"
#include "reapctl/account.h"

/* -ENOENT if the object is gone, -EACCES if it is forbidden. RET may be NULL. */
int request_and_wait(KubeClient *client, const char *method, const char *path, json_object *body, json_object **ret,
                     char **error);

char *manifest_title(json_object *manifest); /* Role shop/reapd */
/* 1 if the cluster has the object as MANIFEST describes it, else 0; or an error. */
int manifest_is_applied(KubeClient *admin, json_object *manifest, char **error);
int manifest_apply(KubeClient *admin, json_object *manifest, char **error);
int manifest_delete(KubeClient *admin, json_object *manifest, char **error);

/* The account's roles and bindings that are not among WANTED. Those that the admin may not list are left out, and
 * then *RET_PARTIAL is set. */
int find_obsolete(KubeClient *admin, const Account *account, json_object *wanted, json_object **ret, bool *ret_partial,
                  char **error);

/* Fails if someone else's ServiceAccount has that name: its token would carry rights that are not reapd's. */
int check_account_is_free(KubeClient *admin, json_object *service_account, char **error);

int list_secrets(KubeClient *admin, const Account *account, json_object **ret, char **error);
/* FIRST says that the account has none, so that the usual name is free. */
int create_secret(KubeClient *admin, const Account *account, bool first, json_object **ret, char **error);
/* Reads *SECRET again until the cluster has put a token into it. */
int await_token(KubeClient *admin, json_object **secret, char **error);
char *secret_value(json_object *secret, const char *key); /* decoded; NULL if absent */
