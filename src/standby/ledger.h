/* ledger.h: the ConfigMap in which the hosts of one cluster keep its pauses and its spent quota.
 * Any host may change a pause. Only the holder of the Lease writes the quota, and its successor reads it. */
#pragma once

#include "cluster/cluster.h"

typedef struct Ledger Ledger;

typedef void (*LedgerDone)(void *userdata, const char *error); /* runs from the loop */

Ledger *ledger_new(Cluster *cluster, const char *namespace, LedgerDone done, void *userdata);
void ledger_free(Ledger *ledger); /* takes NULL */

typedef struct LedgerRole {
    Usec holds_until; /* this host holds the Lease until then, on clock_boot() */
    bool takes_over;  /* and has not been acting, so another may have */
} LedgerRole;

/* Takes over what others have changed, then writes what this host has. One at a time. */
void ledger_sync(Ledger *ledger, LedgerRole role);
