/* query.h: asks a cluster's Prometheus which nodes were in use. */
#pragma once

#include "config/config.h"
#include "prometheus/usage.h"

typedef struct UsageRequest UsageRequest;

/* Comes from the loop, once, and frees the request. Takes what USAGE holds over. */
typedef void (*UsageRequestDone)(void *userdata, NodeUsage usage);

/* CONFIG has a PrometheusURL, and is not kept. Its files are read each time, so a new secret needs no reload. */
UsageRequest *prometheus_ask(const ClusterConfig *config, Usec span, UsageRequestDone done, void *userdata);
void usage_request_cancel(UsageRequest *request); /* takes NULL, and calls nothing back */
