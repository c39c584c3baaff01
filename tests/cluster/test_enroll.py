"""reapctl rbac and enroll. Every other cluster test runs under an enrolled account, and so shows that it is enough."""

import json
import re
import socket
import stat
import subprocess

import pytest
import yaml

from support import accounts, ini, wait_until
from support.proxy import repoint

WRITES = {"create", "update", "patch", "delete"}


def granted(reapd, *sections, options=()):
    """As in {"delete pods", "get leases in kube-node-lease"}."""
    reapd.configure(*sections)
    return {
        " ".join([verb, resource, *rule.get("resourceNames", [])])
        + (f" in {role['metadata']['namespace']}" if role["kind"] == "Role" else "")
        for role in reapd.ctl.json("rbac", "prod", *options)["items"]
        for rule in role.get("rules", [])
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def writes(rights):
    return {right for right in rights if right.split()[0] in WRITES}


def test_rbac_grants_only_what_the_configuration_needs(make_reapd):
    reapd = make_reapd()
    quiet = ini.cluster(Events="no")
    reading = granted(reapd, quiet)

    def more(*sections):
        return granted(reapd, quiet, *sections) - reading

    assert reading == {f"{verb} {each}" for verb in accounts.READ for each in ("namespaces", "nodes", "pods")}
    confirm_off = {"patch nodes", "get leases in kube-node-lease", "list volumeattachments"}
    confirm_off |= {"get leases reapd in kube-system"}  # which every rule needs
    owners = ("deployments", "replicasets", "statefulsets", "cronjobs", "jobs")
    shared = confirm_off | {f"{verb} {each}" for verb in accounts.READ for each in owners}
    callers = ("validatingwebhookconfigurations", "mutatingwebhookconfigurations", "apiservices")
    lookups = {f"list {each}" for each in ("services", "customresourcedefinitions", *callers)}
    assert more(ini.stuck_pods(DryRun="yes")) == {"delete pods"} | shared | lookups
    assert more(ini.stuck_pods(Allow="infrastructure")) == {"delete pods"} | shared
    assert more(ini.nodes(Allow="local-volumes")) == {"delete nodes", "create nodes"} | shared
    assert more(ini.nodes(Enabled="no"), ini.stuck_pods(Clusters="edge-*")) == set()
    assert writes(more(ini.crash_loop(Targets="CronJob"))) == {"patch cronjobs"}
    assert more(ini.crash_loop()) - more(ini.crash_loop(), ini.daemon(CaptureLogs="no")) == {"get pods/log"}
    assert more(ini.crash_loop(), ini.cluster(Events="yes")) - more(ini.crash_loop()) == {"create events"}
    assert "patch crashlooppolicies/status" in more(ini.cluster(CrashLoopPolicies="yes"))
    assert more(ini.cluster(LeaderElect="yes", LeaseNamespace="ops")) == {
        f"{right} in ops"
        for each in ("leases", "configmaps")
        for right in (f"get {each} reapd", f"update {each} reapd", f"create {each}")
    }

    everything = (ini.all_rules(), ini.cluster(LeaderElect="yes", CrashLoopPolicies="yes"))
    assert not any(re.search(r"secrets|\*|exec|roles", right) for right in granted(reapd, *everything))
    read_only = granted(reapd, *everything, options=["--read-only"])
    assert (writes(read_only), "get pods/log" in read_only, "list deployments" in read_only) == (set(), False, True)
    limited = granted(reapd, ini.all_rules(), ini.cluster(Namespaces="shop blog"))
    assert {right.rpartition(" in ")[2] for right in limited} == {"shop", "blog"}


def test_kubectl_creates_what_rbac_prints_and_finds_it_all_by_its_label(cluster, make_reapd, tmp_path):
    reapd = make_reapd()
    for name in ("no", "123"):
        cluster.namespace(name)
    reapd.configure(ini.all_rules(), ini.cluster(Namespaces="no 123"))
    options = ("rbac", "prod", "--account", "on")
    command = ["kubectl", "--kubeconfig", cluster.admin_kubeconfig, "--cache-dir", tmp_path]

    subprocess.run([*command, "create", "-f", "-"], input=reapd.ctl.run(*options).stdout, text=True, check=True)

    for role in (each for each in reapd.ctl.json(*options)["items"] if each["kind"] == "Role"):
        path = "/namespaces/{namespace}/roles/{name}".format(**role["metadata"])
        found = cluster.api.get(accounts.RBAC + path)["rules"]
        assert found == role["rules"]

    kinds = "clusterrolebinding,clusterrole,rolebinding,role,secret,serviceaccount"
    revoked = subprocess.check_output([*command, "delete", "-A", kinds, "-l", "reapd/account=on"], text=True)
    assert len(revoked.splitlines()) == len(reapd.ctl.json(*options)["items"])


class Enrolled:
    def __init__(self, cluster, reapd):
        self.cluster, self.reapd = cluster, reapd
        self.file = reapd.directory / "clusters/prod"

    def enroll(self, *options, admin=None, **keywords):
        admin = admin or self.cluster.admin_kubeconfig
        return self.reapd.ctl.run("enroll", "prod", "--kubeconfig", admin, *options, **keywords)

    def token(self):
        return re.search(r"token: (\S+)", self.file.read_text())[1]

    def secrets(self):
        found = self.cluster.api.list("/api/v1/namespaces/kube-system/secrets", labelSelector="reapd/account=night")
        return [secret["metadata"]["name"] for secret in found]

    def may(self, verb, resource, namespace=None):
        rule = {"apiGroups": [""], "resources": [resource], "verbs": [verb]}
        return accounts.has_right(self.cluster.api, "system:serviceaccount:kube-system:night", rule, namespace)


@pytest.fixture
def host(cluster, make_reapd):
    return Enrolled(cluster, make_reapd())


def test_the_admin_kubeconfig_can_be_piped_and_no_password_of_it_is_kept(cluster, host):
    admin = yaml.safe_load(cluster.admin_kubeconfig.read_text().replace("https://", "https://admin:hunter2@"))
    context = admin.pop("current-context")
    options = {"admin": "/dev/stdin", "input": yaml.safe_dump(admin)}
    assert "current-context is not set" in host.enroll(status=1, **options).stderr

    done = host.enroll("--account", "night", "--context", context, **options)

    assert f"server: {cluster.plane.url}\n" in host.file.read_text()
    assert "hunter2" not in done.stdout + done.stderr + host.file.read_text()


def test_a_cluster_is_enrolled_then_narrowed_then_given_a_new_token_while_reapd_runs(cluster, host):
    reapd = host.reapd
    assert "Would write" in host.enroll("--account", "night", "--dry-run").stdout
    assert (cluster.written(), host.file.exists()) == ([], False)

    done = host.enroll("--account", "night")
    token = host.token()
    assert stat.S_IMODE(host.file.stat().st_mode) == 0o600
    assert "client-key" not in host.file.read_text()
    assert token not in done.stdout + done.stderr
    assert {each["result"] for each in reapd.ctl.json("check")["findings"]} == {"ok"}
    assert reapd.ctl.run("rbac").stdout == reapd.ctl.run("rbac", "prod").stdout

    first = cluster.stuck_pod("shop/first")
    reapd.configure(ini.all_rules(), ini.cluster(Namespaces="shop"))
    outcome = json.loads(host.enroll("--json").stdout)
    assert "ClusterRole reapd:kube-system:night" in outcome["removed"]
    wait_until(lambda: host.may("delete", "pods", "shop") and not host.may("list", "pods"))
    assert host.token() == token
    reapd.start()
    wait_until(lambda: not first.exists())

    host.enroll("--rotate")
    assert host.token() != token
    assert [name.startswith("night-token-") for name in host.secrets()] == [True]
    second = cluster.stuck_pod("shop/second")
    wait_until(lambda: not second.exists())
    assert reapd.ctl.json("check")["ok"]

    assert "DryRun=yes" in host.enroll("--read-only").stderr
    wait_until(lambda: host.may("list", "pods", "shop") and not host.may("delete", "pods", "shop"))
    assert [each.name for each in host.file.parent.iterdir()] == ["prod"]


def test_server_replaces_an_address_that_works_only_on_the_clusters_own_machines(cluster, host, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"https://127.0.0.1:{unused.getsockname()[1]}"
        local = repoint(cluster.admin_kubeconfig, dead, tmp_path)
        host.enroll(admin=local, status=1)

        host.enroll("--server", cluster.plane.url, "--account", "night", admin=local)
        written = host.file.read_text()
        assert cluster.plane.url in written
        host.enroll(admin=local)
        assert host.file.read_text() == written

        assert "does not work" in host.enroll("--server", dead, "--rotate", status=1).stderr
        assert [each.read_text() for each in host.file.parent.iterdir()] == [written]
        assert (host.secrets(), host.reapd.ctl.json("check")["ok"]) == (["night-token"], True)
    host.enroll("--server", "http://127.0.0.1:1", status=2)


def test_a_kubeconfig_that_enroll_did_not_write_is_never_lost(cluster, host, tmp_path):
    original = cluster.admin_kubeconfig.read_text()
    host.file.parent.mkdir()
    host.file.write_text(original)
    assert "prod.bak" in host.enroll("--account", "night", admin=host.file).stderr
    assert host.file.with_suffix(".bak").read_text() == original

    elsewhere = tmp_path / "admin.conf"
    elsewhere.write_text(original)
    host.reapd.configure(ini.cluster(Kubeconfig=elsewhere))
    cluster.forget_requests()
    assert "will not replace" in host.enroll(status=1).stderr
    assert (elsewhere.read_text(), cluster.written()) == (original, [])


def test_without_an_admins_rights_enroll_says_what_was_refused(cluster, host):
    assert "forbidden" in host.enroll(admin=cluster.kubeconfig, status=1).stderr
    assert not host.file.exists()
    host.reapd.ctl.run("enroll", "../prod", status=2)


def test_an_account_that_is_someone_elses_is_not_taken_over(cluster, host):
    cluster.api.post("/api/v1/namespaces/kube-system/serviceaccounts", {"metadata": {"name": "backup"}})
    assert "did not make it" in host.enroll("--account", "backup", status=1).stderr
    assert cluster.written() == []
