"""Pod and node status in the shapes that a real kubelet writes (see tests/data/zoo.jsonl.gz)."""

from support.timing import ago, seconds

# How containerd ends the message of a pull that failed.
NO_SUCH_TAG = "{image}: not found"
REFUSED = 'failed to do request: Head "https://{registry}/v2/": dial tcp 192.0.2.1:443: connect: connection refused'
DENIED = "pull access denied, repository does not exist or may require authorization: authorization failed"


def pull_error(image, cause):
    cause = cause.format(image=image, registry=image.split("/")[0])
    return f'failed to pull and unpack image "{image}": failed to resolve reference "{image}": {cause}'


def exited(reason="Error", exit_code=1, since="10s", message=None):
    """A finished run of a container, for `last=` or for terminated()."""
    times = {"startedAt": ago(seconds(since) + 1), "finishedAt": ago(since)}
    return {"reason": reason, "exitCode": exit_code, "message": message, "containerID": "containerd://1", **times}


def _container(state, restarts, last, ready=False, started=False):
    last_state = {"terminated": last} if last else {}
    return {"state": state, "lastState": last_state, "restartCount": restarts, "ready": ready, "started": started}


def running(since=0, restarts=0, last=None, ready=True, started=True):
    return _container({"running": {"startedAt": ago(since)}}, restarts, last, ready and started, started)


def waiting(reason, restarts=0, last=None, message=None):
    return _container({"waiting": {"reason": reason, "message": message}}, restarts, last)


def terminated(run, restarts=0, last=None):
    return _container({"terminated": run}, restarts, last)


def _has_run(status):
    return "waiting" not in status["state"] or bool(status["lastState"])


def _status_of(container, state):
    image_id = "sha256:" + "a5" * 32 if _has_run(state) else ""
    return {"name": container["name"], "image": container["image"], "imageID": image_id, **state}


def pod_status(spec, states, since, created):
    """Containers that `states` leaves out are healthy, or wait behind an init container that is not."""
    init_statuses, long_running = [], []
    initialized = True
    for container in spec.get("initContainers", []):
        is_sidecar = container.get("restartPolicy") == "Always"
        usual = running(since) if is_sidecar else {**terminated(exited("Completed", 0, since)), "ready": True}
        state = states.get(container["name"], usual if initialized else waiting("PodInitializing"))
        init_statuses.append(_status_of(container, state))
        if is_sidecar:
            long_running.append(init_statuses[-1])
        elif not state["ready"]:
            initialized = False
    usual = running(since) if initialized else waiting("PodInitializing")
    statuses = [_status_of(container, states.get(container["name"], usual)) for container in spec["containers"]]
    unready = [status["name"] for status in long_running + statuses if not status["ready"]]

    readiness = {"status": "False" if unready else "True", "lastTransitionTime": ago(since)}
    if unready:
        message = f"containers with unready status: [{' '.join(unready)}]"
        readiness.update(reason="ContainersNotReady", message=message)
    return {
        "phase": "Running" if all(map(_has_run, statuses)) else "Pending",
        "conditions": [
            {"type": "PodReadyToStartContainers", "status": "True", "lastTransitionTime": created},
            {"type": "Initialized", "status": str(initialized), "lastTransitionTime": created},
            {"type": "Ready", **readiness},
            {"type": "ContainersReady", **readiness},
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": created},
        ],
        "startTime": created,
        "initContainerStatuses": init_statuses or None,
        "containerStatuses": statuses,
    }


NODE_READY = {
    "True": ("KubeletReady", "kubelet is posting ready status"),
    "False": ("KubeletNotReady", "container runtime is down"),
    "Unknown": ("NodeStatusUnknown", "Kubelet stopped posting node status."),
}


def node_conditions(ready, since, heartbeat):
    times = {"lastHeartbeatTime": ago(heartbeat), "lastTransitionTime": ago(since)}
    pressure = "Unknown" if ready == "Unknown" else "False"
    reason, message = NODE_READY[ready]
    return [
        *({"type": f"{kind}Pressure", "status": pressure, **times} for kind in ("Memory", "Disk", "PID")),
        {"type": "Ready", "status": ready, "reason": reason, "message": message, **times},
    ]
