"""CrashLoopPolicy objects, under the definition that reapd ships."""

import yaml

from support.objects import Object
from support.paths import ROOT
from support.timing import ago, wait_until

GROUP = "crashloop-operator.lauger.de"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
POLICIES = f"/apis/{GROUP}/v1alpha1/crashlooppolicies"


class Policy(Object):
    def status(self):
        return self.get().get("status", {})

    def conditions(self):
        """As in {"Ready": ("True", "ReconcileSucceeded")}."""
        return {each["type"]: (each["status"], each["reason"]) for each in self.status().get("conditions", [])}

    def message(self, condition):
        return next(each["message"] for each in self.status()["conditions"] if each["type"] == condition)

    def active(self):
        return ["{kind} {namespace}/{name}".format(**each) for each in self.status().get("activeScaledDown", [])]

    def count(self):
        return self.status().get("scaledDownWorkloads", 0)

    def wait_observed(self):
        wait_until(lambda: self.status().get("observedGeneration") == self.get()["metadata"]["generation"])
        return self


def install_definition(cluster):
    definition = cluster.create(DEFINITIONS, yaml.safe_load((ROOT / "etc/crashlooppolicy-crd.yaml").read_text()))

    def established():
        conditions = definition.get()["status"]["conditions"] or []
        return any(each["type"] == "Established" and each["status"] == "True" for each in conditions) and conditions

    # The server delays each creation by two seconds while a definition is new.
    conditions = [{**each, "lastTransitionTime": ago("1h")} for each in wait_until(established)]
    cluster.api.patch(f"{definition.path}/status", {"status": {"conditions": conditions}})
    wait_until(lambda: cluster.api.find(POLICIES))
    return definition


def policy_body(name, spec=None, **metadata):
    body = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "CrashLoopPolicy", "metadata": {"name": name, **metadata}}
    return body if spec is None else {**body, "spec": spec}


def create_policy(cluster, name="default", spec=None, **metadata):
    return cluster.create(POLICIES, policy_body(name, spec, **metadata), Policy)
