/* standby.h: LeaderElect. Of the hosts that look after one cluster, only the holder of its Lease acts by itself. */
#pragma once

#include "member/member.h"

/* This host leads; or nobody does, and this one only has dry runs to tell of. It must not take the Lease for those,
 * since that would keep a host with live rules from acting. */
bool standby_may_report(const Cluster *cluster);

/* It has not yet turned out whether the Lease can be used. The parts are reviewed when it has. */
bool standby_is_undecided(const Cluster *cluster);

/* Each lends its text, or gives NULL. */
const char *standby_holder(const Cluster *cluster); /* who has the Lease, if anyone does */
const char *standby_error(const Cluster *cluster);  /* why the Lease or the ConfigMap cannot be used */

/* Whether pauses have been exchanged with the cluster since SINCE, on clock_boot(); if not, that is begun. Also true
 * if it has failed, with the reason lent in *RET_ERROR, and if there is nothing to exchange. */
bool standby_exchanged(Cluster *cluster, Usec since, const char **ret_error);
