/* connection.h: the admin's way into the cluster, for enroll and unenroll. */
#pragma once

#include "kube/client.h"
#include "kube/kubeconfig.h"
#include "reapctl/command.h"

/* clang-format off */
#define CONNECTION_FLAGS                                                          \
    { "kubeconfig", "FILE", "The admin's, if not $KUBECONFIG or ~/.kube/config" }, \
    { "context", "NAME", "Its context, if not the current one" },                 \
    { "server", "URL", "The API server's address as seen from this host" }
/* clang-format on */

typedef struct Connection {
    const char *source_path; /* NULL is the default */
    Kubeconfig *source;
    Kubeconfig *earlier; /* what enroll wrote before, if that is for the same cluster */
    char *server;        /* NULL is the source's */
    KubeClient *admin;
} Connection;

/* OURS says that enroll wrote the cluster's kubeconfig. The connection lasts until exit, but for its client. */
Connection *connect_as_admin(const Invocation *invocation, const ClusterConfig *cluster, bool ours);
bool is_same_cluster(const Kubeconfig *other, const Connection *connection);
