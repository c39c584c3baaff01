/* account.h: reapd's ServiceAccount in a cluster, and the objects that give it its rights. */
#pragma once

#include "reapctl/session.h"

#define ACCOUNT_NAME "reapd"
#define ACCOUNT_NAMESPACE "kube-system"
#define ACCOUNT_LABEL "reapd/account"
#define NAMESPACE_LABEL "reapd/account-namespace"
#define RBAC_VERSION "rbac.authorization.k8s.io/v1"

/* clang-format off */
#define ACCOUNT_FLAGS                                                      \
    { "read-only", NULL, "Grant no right to change anything" },            \
    { "account", "NAME", "The ServiceAccount's name, if not " ACCOUNT_NAME }
/* clang-format on */

typedef struct Account {
    const char *namespace, *name;
} Account;

/* From -n and --account. What is not given is as in EARLIER, or else has its default. */
Account account_from_flags(const Invocation *invocation, Account earlier);

/* The ServiceAccount, then each role with its binding. */
json_object *account_manifests(const Account *account, const Config *config, const ClusterConfig *cluster,
                               bool read_only);
json_object *account_secret(const Account *account);           /* which the cluster fills with a lasting token */
bool json_contains(json_object *present, json_object *wanted); /* PRESENT may have further members */
