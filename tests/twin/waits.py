"""Every time in the twin run, in seconds. Those of Kubernetes and of reapd are cut together, and keep their order."""

# Kubernetes
HEARTBEAT = 3
LEASE = 10
NODE_GRACE = 12
EVICTION = 5
TERMINATION_GRACE = 2
BACK_OFFS = (1, 2, 4)
CONTROLLER_OPTIONS = f"--node-monitor-grace-period {NODE_GRACE}s --node-monitor-period 1s --node-eviction-rate 5"

# reapd
FAILING = 8
STUCK = 3
DEAD = 15
RETRY = 3
PROBATION = 2
RETRY_SETTINGS = {"RetryAfter": f"{RETRY}s", "Probation": f"{PROBATION}s", "MaxRetries": "5/1s"}
SICK = 8
SHORTEST_SILENCE = 40  # reapd takes no Lease for run out before that
REPAIR_SETTINGS = {"StrandedFor": f"{DEAD}s", "SickFor": f"{SICK}s", "Probation": f"{PROBATION}s"}
SETTINGS = {
    "CrashLoop": {"MinFailing": "5s", "DurationThreshold": f"{FAILING}s", "MaxActions": "10/10s"},
    "StuckPods": {"ExtraGrace": f"{STUCK}s"},
    "Nodes": {"NodeMinAge": f"{DEAD}s", "DeletionTimeout": f"{DEAD}s", "MaxActions": "1/1s"},
}
# A workload counts as healthy after this long. It has no setting.
PROVED_HEALTHY = 60

# The run itself
TICK = 0.2
MARGIN = 5  # how long a trouble goes on after an action on it would be due
START_UP = 15  # of a retry's pod and then of its siblings, on a busy host
PATIENCE = 45  # for what has to happen. It only bounds a failure
