/* witness.h: keeps Prometheus's latest testimony for each of a cluster's [Nodes] policies. */
#pragma once

#include "act/cluster.h"
#include "prometheus/testimony.h"

typedef struct Inquiry Inquiry;

/* HEARD comes after each answer. */
Witness *witness_new(const Cluster *cluster, void (*heard)(void *userdata), void *userdata);
void witness_free(Witness *witness);
/* Follows the cluster's settings. If they have changed, it forgets what it has heard and asks again. */
void witness_configure(Witness *witness);

/* NULL unless Prometheus has a say in what POLICY removes. */
const Testimony *witness_testimony(const Witness *witness, const Policy *policy);
bool witness_awaited(const Witness *witness);      /* a first answer is still to come */
bool witness_in_use(const Witness *witness);       /* some policy has a testimony */
const char *witness_error(const Witness *witness); /* why the last answer cannot be relied on, or NULL */

/* Asks anew for the [Nodes] policy of that name. When DONE comes, its testimony is no older than this call, and the
 * inquiry is freed. NULL if that policy has no testimony. */
Inquiry *witness_inquire(Witness *witness, const char *policy, void (*done)(void *userdata), void *userdata);
void inquiry_cancel(Inquiry *inquiry); /* takes NULL, and calls nothing back */
