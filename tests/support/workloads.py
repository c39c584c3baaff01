"""Handles on workloads, whose pods the real controllers make."""

import itertools
import json
import subprocess
from collections import Counter

from support.api import unless_gone
from support.objects import Object, Pod
from support.paths import KUBECTL
from support.timing import wait_until

ANNOTATION_PREFIX = "crashloop-operator.lauger.de/"
REVISION = "deployment.kubernetes.io/revision"


def _is_live(pod):
    return "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] not in ("Failed", "Succeeded")


def _is_ready(pod):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def _on_every_pod(method):
    def apply(self, *arguments, **options):
        for pod in self.pods():
            pod.workload = None  # settle once, not for each pod
            method(pod, *arguments, **options)
        self.settle()
        return self

    return apply


class Workload(Object):
    maker_label = None  # a label that only this kind's controller puts on pods

    healthy = _on_every_pod(Pod.healthy)
    crash_loop = _on_every_pod(Pod.crash_loop)
    waiting = _on_every_pod(Pod.waiting)
    pull_failure = _on_every_pod(Pod.pull_failure)
    oom_loop = _on_every_pod(Pod.oom_loop)
    report = _on_every_pod(Pod.report)
    set_log = _on_every_pod(Pod.set_log)
    hang_log = _on_every_pod(Pod.hang_log)
    bind = _on_every_pod(Pod.bind)

    def __init__(self, cluster, collection, body):
        super().__init__(cluster, collection, body)
        self._pods_path = f"/api/v1/namespaces/{self.namespace}/pods"
        self._selector = f"app={self.name}"

    def _own_pods(self):
        found = self.api.list(self._pods_path, labelSelector=self._selector)
        return [pod for pod in found if self.maker_label in pod["metadata"]["labels"]]

    def _template(self):
        return self.get()["spec"]["template"]

    def _template_patch(self, template):
        return {"spec": {"template": template}}

    def replicas(self):
        return self.get()["spec"]["replicas"]

    def is_down(self):
        """Scaled to zero, or suspended."""
        return self.replicas() == 0

    def marks(self):
        """The annotations that a scale-down leaves, with crashloop-operator's prefix taken off."""
        return {
            key.removeprefix(ANNOTATION_PREFIX): value
            for key, value in self.annotations().items()
            if key.startswith((ANNOTATION_PREFIX, "reapd/"))
        }

    def pods(self, count=None, image=None):
        """Its pods that are neither Terminating nor finished, once there are `count` (default: replicas)."""
        count = self.replicas() if count is None else count
        found = []

        def enough():
            found[:] = [pod for pod in self._own_pods() if _is_live(pod)]
            found[:] = [pod for pod in found if image in (None, pod["spec"]["containers"][0]["image"])]
            return len(found) >= count

        wait_until(enough, timeout=60, what=f"{count} pods of {self}")
        return [Pod(self.cluster, self._pods_path, pod, self) for pod in found]

    def finish_terminating(self):
        """Does the kubelet's last step for the pods that a scale-down deletes."""
        wait_until(lambda: sum(map(_is_live, self._own_pods())) <= self.replicas())
        for pod in self._own_pods():
            if "deletionTimestamp" in pod["metadata"]:
                with unless_gone():  # a pod without a node goes by itself
                    Pod(self.cluster, self._pods_path, pod).delete(grace=0)
        self.settle()
        return self

    def scale(self, replicas, manager="kubectl"):
        return self.patch({"spec": {"replicas": replicas}}, manager)

    def set_image(self, image, manager="kubectl-set"):
        self.settle()  # or the controller may never see the template before this one
        containers = self._template()["spec"]["containers"]
        containers[0]["image"] = image
        self.patch(self._template_patch({"spec": {"containers": containers}}), manager)
        self.settle()
        return self

    def kubectl(self, *arguments, manifest=None):
        """As its team runs it."""
        command = [KUBECTL, "--kubeconfig", self.cluster.admin_kubeconfig, "-n", self.namespace, *arguments]
        subprocess.run(command, input=json.dumps(manifest), text=True, check=True, capture_output=True)
        return self

    def _counted_pods(self):
        return [pod for pod in self._own_pods() if _is_live(pod)]

    def settle(self):
        """Waits for the controller to catch up, so that no status update races with reapd's write."""

        def caught_up():
            pods = self._counted_pods()
            body = self.api.find(self.path)
            if not body:
                return True
            status = body["status"]
            return (
                status.get("observedGeneration") == body["metadata"]["generation"]
                and status.get("replicas", 0) == len(pods) >= body["spec"]["replicas"]
                and status.get("readyReplicas", 0) == sum(map(_is_ready, pods))
            )

        wait_until(caught_up, timeout=60, what=f"the controller to catch up with {self}")


class Deployment(Workload):
    maker_label = "pod-template-hash"

    def pods(self, count=None, image=None):
        """After a scale-down it waits for the controller, so that it returns no pod that is about to go."""

        def none_to_spare():
            hashes = Counter(pod["metadata"]["labels"][self.maker_label] for pod in self._counted_pods())
            return max(hashes.values(), default=0) <= self.replicas()

        if count is None:
            wait_until(none_to_spare, timeout=60, what=f"the surplus pods of {self} to be deleted")
        return super().pods(count, image)

    def settle(self):
        """After a rollback the controller notes the new revision in a write of its own."""
        super().settle()

        def revision(each):
            return int(each["metadata"].get("annotations", {}).get(REVISION, 0))

        def is_noted():
            sets = self.api.list(self._sets_path, labelSelector=self._selector)
            body = self.api.find(self.path)
            return not body or all(revision(each) <= revision(body) for each in sets)

        wait_until(is_noted, timeout=60, what=f"the controller to note the revision of {self}")

    @property
    def _sets_path(self):
        return f"/apis/apps/v1/namespaces/{self.namespace}/replicasets"

    def replica_sets(self):
        found = self.api.list(self._sets_path, labelSelector=self._selector)
        return [Object(self.cluster, self._sets_path, body) for body in found]


class StatefulSet(Workload):
    maker_label = "controller-revision-hash"

    def _counted_pods(self):
        return self._own_pods()

    def bring_up(self, count):
        """With OrderedReady, each pod is made only once the one before it is Ready."""
        for number in range(1, count + 1):
            pod = max(self.pods(number), key=lambda each: each.name)
            pod.workload = None
            pod.healthy()
        self.settle()


class Job(Workload):
    maker_label = "controller-uid"

    def __init__(self, cluster, collection, body):
        super().__init__(cluster, collection, body)
        self._selector = f"controller-uid={self.uid}"

    def replicas(self):
        return self.get()["spec"]["parallelism"]

    def settle(self):
        """reapd never changes a Job, so there is no race to avoid."""

    def conditions(self):
        body = self.api.find(self.path)
        return [each["type"] for each in body["status"].get("conditions", [])] if body else None

    def _is_gone_or(self, condition):
        conditions = self.conditions()
        return conditions is None or condition in conditions

    def fail(self, exit_code=3):
        """Its pod ends, and with no retries left its controller gives up."""
        self.patch({"spec": {"backoffLimit": 0}})
        self.pods()[0].failed(exit_code)
        wait_until(lambda: self._is_gone_or("Failed"))
        return self

    def succeed(self):
        self.pods()[0].succeeded(since=0)
        wait_until(lambda: self._is_gone_or("Complete"))
        return self


class CronJob(Workload):
    """Its schedule does not come up by itself: run() starts a Job. The pod methods act on the latest Job."""

    def __init__(self, cluster, collection, body):
        super().__init__(cluster, collection, body)
        self._run_numbers = itertools.count(1)
        self.latest_job = None

    def _template(self):
        return self.get()["spec"]["jobTemplate"]["spec"]["template"]

    def _template_patch(self, template):
        return {"spec": {"jobTemplate": {"spec": {"template": template}}}}

    def run(self, age=0, name=None):
        name = name or f"{self.name}-{next(self._run_numbers)}"
        metadata = {"name": name, "ownerReferences": [self.owner_reference()]}
        body = {"metadata": metadata, "spec": self.get()["spec"]["jobTemplate"]["spec"]}
        self.latest_job = self.cluster.create(f"/apis/batch/v1/namespaces/{self.namespace}/jobs", body, Job)
        return self.latest_job.backdate(age)

    def pods(self, count=None, image=None):
        return (self.latest_job or self.run()).pods(count, image)

    def suspended(self):
        return self.get()["spec"]["suspend"]

    is_down = suspended

    def settle(self):
        """Its status does not follow its pods."""
