/* witness.h: keeps Prometheus's latest usage for each of a cluster's [Nodes] policies. */
#pragma once

#include "cluster/cluster.h"
#include "prometheus/usage.h"

typedef struct Witness Witness;
typedef struct WitnessQuery WitnessQuery;

/* ANSWERED comes after each answer. Unless it REPEATS, it asks only once. */
Witness *witness_new(const Cluster *cluster, bool repeats, void (*answered)(void *userdata), void *userdata);
void witness_free(Witness *witness);
/* Follows the cluster's settings. If they have changed, it forgets what it has answered and asks again. */
void witness_configure(Witness *witness);

/* NULL unless Prometheus has a say in what POLICY removes. */
const NodeUsage *witness_usage(const Witness *witness, const Policy *policy);
bool witness_awaited(const Witness *witness);      /* a first answer is still to come */
bool witness_in_use(const Witness *witness);       /* some policy has a usage */
const char *witness_error(const Witness *witness); /* why the last answer cannot be relied on, or NULL */

/* Asks anew for the [Nodes] policy of that name. When DONE comes, its usage is no older than this call, and the
 * query is freed. NULL if that policy has no usage. */
WitnessQuery *witness_ask(Witness *witness, const char *policy, void (*done)(void *userdata), void *userdata);
void witness_cancel(WitnessQuery *query); /* takes NULL, and calls nothing back */
