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
SYSTEM = "/api/v1/namespaces/kube-system"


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
    assert writes(more(ini.crash_loop(Targets="CronJob"))) == {"patch cronjobs", "delete jobs"}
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
    options = ("rbac", "prod", "--account", "on", *cluster.plane.enroll_options)
    command = ["kubectl", "--kubeconfig", cluster.admin_kubeconfig, "--cache-dir", tmp_path]

    subprocess.run([*command, "create", "-f", "-"], input=reapd.ctl.run(*options).stdout, text=True, check=True)

    for role in (each for each in reapd.ctl.json(*options)["items"] if each["kind"] == "Role"):
        path = "/namespaces/{namespace}/roles/{name}".format(**role["metadata"])
        found = cluster.api.get(accounts.RBAC + path)["rules"]
        assert found == role["rules"]

    kinds = "clusterrolebinding,clusterrole,rolebinding,role,secret,serviceaccount"
    if cluster.plane.has_admission_policies:
        kinds += ",validatingadmissionpolicy,validatingadmissionpolicybinding"
    revoked = subprocess.check_output([*command, "delete", "-A", kinds, "-l", "reapd/account=on"], text=True)
    assert len(revoked.splitlines()) == len(reapd.ctl.json(*options)["items"])


class Enrolled:
    def __init__(self, cluster, reapd):
        self.cluster, self.reapd = cluster, reapd
        self.file = reapd.directory / "clusters/prod"

    def enroll(self, *options, admin=None, **keywords):
        admin = admin or self.cluster.admin_kubeconfig
        if "--read-only" not in options and "read-only" not in (self.file.read_text() if self.file.exists() else ""):
            options = (*options, *self.cluster.plane.enroll_options)
        return self.reapd.ctl.run("enroll", "prod", "--kubeconfig", admin, *options, **keywords)

    def unenroll(self, *options, **keywords):
        return self.reapd.ctl.run(
            "unenroll", "prod", "--kubeconfig", self.cluster.admin_kubeconfig, *options, **keywords
        )

    def account(self):
        return yaml.safe_load(self.file.read_text())["users"][0]["name"]

    def as_released(self):
        """As release 0.1.0 left it, which marked neither the kubeconfig nor the account."""
        self.file.write_text(re.sub(r"# Access: .*\n", "", self.file.read_text()))
        self.cluster.api.patch(f"{SYSTEM}/serviceaccounts/{self.account()}", {"metadata": {"annotations": None}})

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
    unwell = {each["check"] for each in reapd.ctl.json("check")["findings"] if each["result"] != "ok"}
    assert unwell == (set() if cluster.plane.has_admission_policies else {"confinement"})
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

    assert json.loads(host.enroll("--rotate", "--json").stdout)["read_only"]
    assert not any(
        WRITES & set(rule["verbs"]) for each in reapd.ctl.json("rbac")["items"] for rule in each.get("rules", [])
    )
    host.as_released()
    host.reapd.ctl.run("enroll", "prod", "--kubeconfig", cluster.admin_kubeconfig)
    assert not host.may("delete", "pods", "shop")
    host.enroll("--read-only", "--read-write", status=2)
    host.enroll("--read-write", *cluster.plane.enroll_options)
    wait_until(lambda: host.may("delete", "pods", "shop"))


def made_for(cluster, account):
    """The keys in etcd that name the account."""
    return [key for key in cluster.plane.etcd.changed_since(0)[1] if account in key]


def test_each_host_has_its_own_account_and_a_change_revokes_only_that(cluster, host, make_reapd):
    other = Enrolled(cluster, make_reapd())
    host.enroll()
    first = host.account()
    assert first.startswith("reapd-")

    # Two hosts that release 0.1.0 enrolled with one account.
    host.as_released()
    other.file.parent.mkdir()
    other.file.write_text(host.file.read_text())
    host.enroll()
    assert "belongs to another host" in other.unenroll("--yes", status=1).stderr
    other.reapd.configure(ini.stuck_pods())
    assert "so it stays" in other.enroll("--rotate").stderr
    second = other.account()
    assert (host.account(), second != first, host.reapd.ctl.json("check")["ok"]) == (first, True, True)

    other.enroll("--account", "night")
    assert (made_for(cluster, second), other.reapd.ctl.json("check")["ok"]) == ([], True)
    assert host.reapd.ctl.json("check")["ok"]

    host.file.unlink()
    host.unenroll("--yes")
    assert (made_for(cluster, first), other.reapd.ctl.json("check")["ok"]) == ([], True)


def test_unenroll_lists_what_is_held_and_removes_all_that_was_made(private_cluster, make_reapd, control_plane):
    cluster, reapd = private_cluster("workload"), make_reapd()
    host = Enrolled(cluster, reapd)
    reapd.configure(ini.all_rules(), ini.cluster(LeaderElect="yes"))
    assert "--account" in host.unenroll("--yes", status=1).stderr
    host.enroll("--account", "night")
    web = cluster.deployment("shop/web").crash_loop()
    cluster.deployment("shop/idle", replicas=0)
    cluster.deployment("shop/api", annotations={"reapd/intent": "a", "reapd/retry-started": "2027-01-01T00:00:00Z"})
    node = cluster.node("metal-1").unreachable(since="2m")
    reapd.start()
    wait_until(lambda: web.replicas() == 0)
    reapd.ctl.run("confirm-off", node, "--yes")
    reapd.stop()
    cluster.node("metal-2", annotations={"reapd/repair": '{"step": "fencing"}'})
    made = made_for(cluster, "night")

    asked = host.unenroll(status=1)
    assert ("shop/deploy/web" in asked.stdout, "--yes" in asked.stderr) == (True, True)
    wrong = ("unenroll", "prod", "--yes", "--kubeconfig", control_plane.admin_kubeconfig)
    assert "another cluster" in reapd.ctl.run(*wrong, status=1).stderr
    outcome = json.loads(host.unenroll("--dry-run", "--json").stdout)
    assert {each["name"]: each["state"] for each in outcome["held"]} == {
        "api": "being retried",
        "web": "scaled down",
        "metal-1": "out of service",
        "metal-2": "under repair",
    }
    assert (made_for(cluster, "night"), host.file.exists()) == (made, True)

    # The Lease and the ConfigMap stay for as long as another account does.
    host.unenroll("--account", "reapd", "--yes")
    assert (len(made_for(cluster, "leases/kube-system/reapd")), host.file.exists()) == (1, True)
    host.unenroll("--yes")
    left = [key for key in made_for(cluster, "reapd") + made_for(cluster, "night") if "/events/" not in key]
    assert [key for key in left if "lab-reapd" not in key] == []
    assert (web.replicas(), list(host.file.parent.iterdir())) == (0, [])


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


def test_no_admin_kubeconfig_is_kept_and_none_for_another_cluster_is_lost(cluster, other_cluster, host, tmp_path):
    original = cluster.admin_kubeconfig.read_text()
    host.file.parent.mkdir()
    host.file.write_text(other_cluster.admin_kubeconfig.read_text())
    assert "Move it away" in host.enroll(status=1).stderr
    assert (host.file.read_text(), cluster.written()) == (other_cluster.admin_kubeconfig.read_text(), [])

    host.file.write_text(original)
    assert "no copy is kept" in host.enroll("--account", "night", admin=host.file).stderr
    assert ["client-key" in each.read_text() for each in host.file.parent.iterdir()] == [False]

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
