/* account.h: reapd's ServiceAccount in a cluster, and the objects that give it its rights. */
#pragma once

#include "check/confinement.h"
#include "reapctl/session.h"

#define ACCOUNT_NAME "reapd"
#define ACCOUNT_NAMESPACE "kube-system"
#define ACCOUNT_LABEL "reapd/account"
#define NAMESPACE_LABEL "reapd/account-namespace"
#define HOST_ANNOTATION "reapd/host"
#define RBAC_VERSION "rbac.authorization.k8s.io/v1"
#define ADMISSION_VERSION "admissionregistration.k8s.io/v1"
#define ADMISSION_POLICY "ValidatingAdmissionPolicy"

/* clang-format off */
#define ACCOUNT_NAME_FLAG { "account", "NAME", "The ServiceAccount's name" }
#define ACCOUNT_FLAGS                                                                \
    { "read-only", NULL, "Grant no right to change anything" },                      \
    { "read-write", NULL, "Undo an earlier --read-only" },                           \
    { "unconfined", NULL, "Grant the right to act without an admission policy" },    \
    ACCOUNT_NAME_FLAG
/* clang-format on */

typedef struct Account {
    const char *namespace, *name;
    const char *access; /* ACCESS_READ_ONLY and so on; NULL if that is not known */
} Account;

/* From -n, --account and the flags for its access. What is not given is as in EARLIER, or else has its default. */
Account account_from_flags(const Invocation *invocation, Account earlier);
/* Differs for each host, and for each installation on one. */
const char *account_name_for_host(const Config *config);

/* The ServiceAccount, its admission policy and that one's binding, and then each role with its binding. Without a
 * right to write there is no policy. */
json_object *account_manifests(const Account *account, const Config *config, const ClusterConfig *cluster);
json_object *account_service_account(const Account *account);
bool manifests_grant_writes(json_object *manifests);
json_object *account_secret(const Account *account);           /* which the cluster fills with a lasting token */
bool json_contains(json_object *present, json_object *wanted); /* PRESENT may have further members */
