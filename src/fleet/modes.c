/* What is wired in for each way of running. */
#include "fleet/fleet.h"

extern const ClusterPart part_alerts, part_outage, part_policy_objects, part_standby, part_lease_reader;

/* The Lease's reader comes after the standby, which resets cluster->leads. */
#define ALL_PARTS                                                                                                      \
    { &part_alerts, &part_outage, &part_policy_objects, &part_standby, &part_lease_reader }

const RunMode mode_daemon = { &handler_act, ALL_PARTS, .connects = true, .automatic = true, .watches = true };
const RunMode mode_once = { &handler_act, ALL_PARTS, .connects = true, .automatic = true };
const RunMode mode_manual = { NULL, { &part_policy_objects, &part_standby }, .connects = true };
const RunMode mode_replay = { &handler_simulate, .watches = true };
