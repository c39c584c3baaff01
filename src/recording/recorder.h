/* recorder.h: follows one cluster and saves its changes, redacted. It sends nothing but reads. */
#pragma once

#include "config/config.h"

typedef struct Recorded {
    size_t events;
    Usec from, to; /* on the server's clock */
} Recorded;

/* Turns the loop until SIGINT or SIGTERM, or until DURATION (which may be NEVER) has passed and the cluster has been
 * read or found unreadable. Fails if it never had a complete picture. */
int record_cluster(const Config *config, const ClusterConfig *cluster, const char *path, Usec duration, Recorded *ret,
                   char **error);
