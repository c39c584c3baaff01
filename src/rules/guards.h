/* guards.h: the guards' own tests. Each returns why the action must wait and what would change that, or NULL. It
 * lowers *recheck to when time alone could lift it. */
#pragma once

#include "rules/trial.h"

typedef char *GuardTest(const Facts *facts, Usec *recheck);

GuardTest guard_deletes_volumes, guard_operator_owned, guard_critical, guard_contested, guard_shared_failure;
GuardTest guard_finalizer, guard_volume_attached, guard_mirror_pod;
GuardTest guard_control_plane, guard_cordoned, guard_local_volumes, guard_unfenced, guard_prometheus;
GuardTest guard_control_plane_fence, guard_control_plane_majority, guard_stale_leases;

bool node_is_control_plane(const Node *node);
