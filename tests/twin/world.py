"""What is really the case. Both sides share it, and only the storm changes it."""

from dataclasses import dataclass, field
from typing import Optional


@dataclass(eq=False)
class Machine:
    name: str
    labels: dict
    annotations: dict = field(default_factory=dict)
    powered: bool = True
    boots: int = 1
    connected: bool = True  # to the API server. One that is not still runs its containers and reaches its storage
    runtime_answers: bool = True  # if not, the kubelet says Ready=False, and the containers run on
    slow: bool = False  # to stop containers
    holds: Optional[str] = None  # data that the cluster needs

    @property
    def heard(self):
        return self.powered and self.connected


@dataclass(eq=False)
class Workload:
    """The image tags `crashes`, `missing` and `misconfigured` never work. Any other does, but for these faults."""

    kind: str
    namespace: str
    name: str
    replicas: int
    probed: bool  # without a readiness probe, a container is Ready for a moment each time that it starts
    dependency_away: bool = False
    works_only_on: Optional[Machine] = None
    registry_error: Optional[str] = None
    init_backs_off: bool = False  # in a run after the pod has started, which leaves the pod serving
    may_be_stopped: bool = False  # while none of its pods serves

    def __post_init__(self):
        self.expected = self.replicas  # how many pods serve when the storm is over, or None for any number

    @property
    def path(self):
        return f"/apis/apps/v1/namespaces/{self.namespace}/{self.kind.lower()}s/{self.name}"

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}"
