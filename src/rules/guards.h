/* guards.h: which guard watches over which action. Each guards_*.c has its tests and the table that lists them.
 * The first row that applies is the one reported, so those that last come before those that pass by themselves. */
#pragma once

#include "rules/trial.h"

typedef struct GuardRow {
    Guard guard;
    Mask traits; /* it covers an action that has any of these, and none of `unless` */
    /* Why the action must wait and what would change that, or NULL. Lowers *recheck to when time alone could. */
    char *(*test)(const Facts *facts, Usec *recheck);
    Mask unless;
    bool despite_allow;
    bool binds_orders; /* reapctl fence obeys it too. */
} GuardRow;

/* In the order in which they are tried. Each ends with a row of zeros. */
extern const GuardRow identity_guards[], infrastructure_guards[], foreign_guards[], workload_guards[], pod_guards[],
    node_guards[], cluster_guards[], lookup_guards[], operator_guards[];

/* Reads nothing while the view is stale, which withholds the action by itself. */
Lookup guard_look_up(const Facts *facts, LookupQuery query);
/* The first by name of the node's pods, so that a message does not depend on the order of arrival. */
const Pod *find_pod_on_node(const Facts *facts, bool (*wanted)(const Pod *pod));

/* The tests in lookup_guards. */
char *guard_called_by_api_server(const Facts *facts, Usec *recheck);
char *guard_deletes_claims(const Facts *facts, Usec *recheck);
char *guard_registry(const Facts *facts, Usec *recheck);
char *guard_kubelet_alive(const Facts *facts, Usec *recheck);
