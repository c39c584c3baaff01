"""If kubectl can reach a cluster with a kubeconfig, so can reapd, and as the same user."""

import json
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from support import accounts, ini, parse_time, wait_until
from support.kubeconfigs import EXEC_GROUP, PKCS8, TRADITIONAL, Kubeconfigs, encode, inline, key_text
from support.proxy import refuse, watches
from support.skip_clock import SkipClock

RULE = ini.stuck_pods()
NO_CA = {"certificate-authority-data": None}
BEHIND_PROXY = {"server": "https://api.invalid:6443", "tls-server-name": "kubernetes"}
P256_PARAMETERS = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
STRICT_POLICY = "openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nCipherString=DEFAULT@SECLEVEL=2\n"


@pytest.fixture
def files(cluster, tmp_path):
    return Kubeconfigs(cluster, tmp_path)


@pytest.fixture
def reapd(files, make_reapd):
    reapd = make_reapd(files.path)
    reapd.configure(RULE)
    return reapd


@pytest.fixture
def both_work(cluster, files, reapd):
    """Runs kubectl and reapd on the present kubeconfig. Returns who the server took them for, which must agree."""

    def identities(lines, program, since):
        entries = (json.loads(line) for line in lines if f'"userAgent":"{program}/' in line)
        # The server logs a request after its reply, and a watch again when it ends, so earlier ones can come late.
        entries = (each for each in entries if parse_time(each["requestReceivedTimestamp"]) >= since)
        found = {json.dumps([each["user"], each.get("impersonatedUser")], sort_keys=True) for each in entries}
        return [json.loads(each) for each in found]

    def run(env=None, context=None):
        __tracebackhide__ = True
        with cluster.plane.audit_log.open() as log:
            log.seek(0, 2)
            began = time.time()
            kubectl = files.kubectl(*(["--context", context] if context else []), env=env)
            assert kubectl.returncode == 0, kubectl.stderr
            reapd.once(RULE, ini.cluster(Context=context), env=env)
            lines = log.read().split("\n")[:-1]
        assert identities(lines, "reapd", began) == identities(lines, "kubectl", began)
        [[user, impersonated]] = identities(lines, "reapd", began)
        return impersonated or user

    return run


def test_keys_in_every_form(files, both_work):
    rsa_key = rsa.generate_private_key(65537, 2048)
    for key, form in [
        (rsa_key, TRADITIONAL),  # kubeadm, MicroK8s
        (rsa_key, PKCS8),
        (ec.generate_private_key(ec.SECP256R1()), TRADITIONAL),  # k3s, RKE2, Talos
        (ec.generate_private_key(ec.SECP384R1()), PKCS8),
        (ec.generate_private_key(ec.SECP521R1()), TRADITIONAL),
        (ed25519.Ed25519PrivateKey.generate(), PKCS8),
    ]:
        files.write(inline(*files.pair(key, form)))
        assert both_work()["username"] == "reapd"

    certificate, key = files.pair(ed25519.Ed25519PrivateKey.generate(), PKCS8)
    files.write(inline(certificate, key.replace("PRIVATE KEY", "ED25519 PRIVATE KEY")))
    both_work()

    certificate, key = files.pair()
    files.write(inline(certificate, P256_PARAMETERS + key))
    both_work()


def test_chains_bundles_and_files(files, both_work):
    stranger, _ = files.pair(name="stranger", is_ca=True)
    files.write(inline(*files.chain()), {"certificate-authority-data": encode(stranger + files.ca)})
    both_work()

    # As a kubelet has it: one file, by its full path, holds the certificate and the key.
    both = str(files.directory / files.save("both.pem", "".join(files.chain())))
    (files.directory / "pki").mkdir()
    relative = {**NO_CA, "certificate-authority": files.save("pki/ca.crt", files.ca)}
    files.write({"client-certificate": both, "client-key": both}, relative)
    both_work()


def test_tokens_json_and_contexts(files, both_work):
    document = files.document({"token": files.token("first")}, name="one")
    other = files.document({"tokenFile": files.save("token", files.token("second") + "\n")}, name="two")
    for part in ("clusters", "users", "contexts"):
        document[part] += other[part]
    document["contexts"][1]["context"].update(namespace="elsewhere", extensions=[{"name": "x", "extension": {"y": 1}}])
    files.save("kubeconfig", json.dumps(document, indent="\t"))

    assert both_work()["username"].endswith(":first")
    assert both_work(context="two")["username"].endswith(":second")


def test_values_tagged_binary_as_pyyaml_writes_bytes(files, reapd, both_work):
    user = {key: value.encode() for key, value in inline(*files.pair()).items()}
    files.write(user, {"certificate-authority-data": encode(files.ca).encode(), "server": files.plane.url.encode()})
    assert files.path.read_text().count("!!binary") == 4
    assert both_work()["username"] == "reapd"

    files.write({"token": files.token().encode()})
    assert both_work()["username"].endswith(":robot")

    # The tag takes one layer of base64 off, and the field needs another.
    files.write(cluster={"certificate-authority-data": files.ca.encode()})
    assert "illegal base64" in files.kubectl().stderr
    assert "if it is tagged !!binary, remove the tag" in reapd.once(status=1).stderr


def test_exec_plugins(files, both_work):
    token, (certificate, key) = files.token(), files.pair()
    settings = {"extensions": [{"name": f"{EXEC_GROUP}/exec", "extension": {"audience": "lab"}}]}
    for version, status in [
        ("v1", {"token": token, "expirationTimestamp": "2999-01-01T00:00:00Z"}),
        ("v1beta1", {"clientCertificateData": certificate, "clientKeyData": key}),
    ]:
        files.answer(status, version)
        fields = {"args": ["get-token", "--a=b c"], "env": [{"name": "SITE", "value": "north"}]}
        files.write(files.plugin(version=version, provideClusterInfo=version == "v1", **fields), settings)

        both_work()

        for_kubectl, for_reapd = (run.split("|") for run in files.plugin_runs())
        assert for_reapd[:2] == for_kubectl[:2] == ["get-token --a=b c", "north"]
        assert json.loads(for_reapd[2]) == json.loads(for_kubectl[2])

    files.save("answer", yaml.safe_dump({"apiVersion": f"{EXEC_GROUP}/v1", "kind": "ExecCredential", "status": status}))
    files.write(files.plugin())
    both_work()

    files.save("answer", json.dumps({"apiVersion": f"{EXEC_GROUP}/v1", "status": status}))
    both_work()

    files.write({**files.plugin("exit 1"), "token": token})
    both_work()
    assert files.plugin_runs() == []


def test_impersonation(cluster, files, both_work):
    admin = yaml.safe_load(cluster.admin_kubeconfig.read_text())["users"][0]["user"]
    extra = {"acme.example/team": ["a", "b"]}
    files.write({**admin, "as": "reapd", "as-uid": "7", "as-groups": ["night", ":shift"], "as-user-extra": extra})

    user = both_work()

    assert (user["username"], user["uid"], user["groups"][:2], user["extra"]) == (
        "reapd",
        "7",
        ["night", ":shift"],
        extra,
    )


def test_addresses_and_trust(cluster, files, both_work, make_proxy, make_relay):
    rancher = make_proxy(cluster, prefix="/k8s/clusters/c-1")
    files.write({"token": files.token()}, {"server": f"{rancher.url}/"})
    both_work()
    assert rancher.exchanges
    assert all(each.raw_path.startswith("/k8s/clusters/c-1/") for each in rancher.exchanges)

    ipv6 = make_relay(cluster, host="::1").url
    for fields in (
        {"server": ipv6, "tls-server-name": "kubernetes"},
        {"server": ipv6, "tls-server-name": "127.0.0.1"},
        {"server": ipv6, "insecure-skip-tls-verify": True, **NO_CA},
    ):
        files.write(cluster=fields)
        both_work()

    files.write(cluster=NO_CA)
    both_work(env={"SSL_CERT_FILE": cluster.plane.directory / "ca.crt"})


def test_proxies(cluster, files, both_work, make_relay):
    for kind in ("http", "socks5"):
        tunnel = make_relay(cluster, tunnel=kind)
        files.write(cluster={**BEHIND_PROXY, "proxy-url": tunnel.url})
        both_work(env={"NO_PROXY": "*"})
        files.write(cluster=BEHIND_PROXY)
        both_work(env={"HTTPS_PROXY": tunnel.url, "NO_PROXY": ".example"})
        assert set(tunnel.destinations) == {"api.invalid:6443"}

    tunnel.destinations.clear()
    files.write()
    both_work(env={"https_proxy": tunnel.url, "all_proxy": tunnel.url})
    assert not tunnel.destinations, "loopback is never reached through a proxy from the environment"


def test_what_cannot_work_is_named(cluster, files, reapd, make_relay):
    certificate, _ = files.pair()
    secret = ec.generate_private_key(ec.SECP256R1())
    locked = key_text(secret, PKCS8, serialization.BestAvailableEncryption(b"s3cret"))
    stranger, _ = files.pair(name="stranger", is_ca=True)
    files.answer({"token": "s3cret"}, "v1beta1")

    def refused(words, user=None, **fields):
        __tracebackhide__ = True
        files.write(user, fields)
        log = reapd.once(status=1).stderr
        assert any(words in json.loads(line)["message"] for line in log.splitlines()), log
        assert "s3cret" not in log

    refused(
        'auth-provider "oidc" is not supported', {"auth-provider": {"name": "oidc", "config": {"id-token": "s3cret"}}}
    )
    refused("the client key is encrypted", inline(files.certificate(secret), locked))
    refused("does not belong to the client certificate", inline(certificate, key_text(secret)))
    refused("its credential has expired", inline(*files.pair(days=-1)))
    with_short_key = files.pair(rsa.generate_private_key(65537, 1024))
    files.save("openssl.cnf", STRICT_POLICY)
    reapd.env["OPENSSL_CONF"] = files.directory / "openssl.cnf"
    refused("OpenSSL refuses the client certificate: ee key too small", inline(*with_short_key))
    refused("does not accept the credentials", {"token": "s3cret"})
    refused("/gone: No such file", {"tokenFile": "gone"})
    refused('interactiveMode "Always" is not supported', files.plugin(interactiveMode="Always"))
    refused("was not found: apt install it", files.plugin(command="reapd-no-plugin", installHint="apt install it"))
    refused("exited with status 3: log in first", files.plugin("cat answer; echo log in first >&2; exit 3"))
    refused(f"its apiVersion is not {EXEC_GROUP}/v1", files.plugin())
    refused("it printed no ExecCredential", files.plugin("echo s3cret"))
    refused("unable to get local issuer certificate", **{"certificate-authority-data": encode(stranger)})
    refused("unable to get local issuer certificate", **NO_CA)
    refused("subject name matches", **{"tls-server-name": "other.invalid"})
    refused("subject name matches", server=make_relay(cluster, host="::1").url)


def test_two_k3s_kubeconfigs_with_the_same_names_are_two_clusters(cluster, other_cluster, make_reapd):
    reapd = make_reapd()
    sites = reapd.directory / "clusters"
    sites.mkdir()
    for name, each in (("north", cluster), ("south", other_cluster)):
        Kubeconfigs(each, sites).write().rename(sites / f"{name}.yaml")
    pods = {"north": cluster.stuck_pod("shop/api"), "south": other_cluster.stuck_pod("shop/api")}

    reapd.once(RULE)

    for name, pod in pods.items():
        [record] = reapd.ctl.history("--cluster", name, action="force-delete")
        assert (record["uid"], record["result"]) == (pod.uid, "done")


def deleted_by(cluster, name):
    pod = cluster.stuck_pod(f"shop/{name}")
    wait_until(lambda: not pod.exists())
    return wait_until(lambda: [each.user for each in cluster.writes() if each.name == name])[-1].rsplit(":", 1)[-1]


def test_an_expiring_certificate_is_warned_of_and_its_replacement_is_picked_up(cluster, files, reapd):
    def warnings():
        return [each for each in reapd.ctl.status()["warnings"] if "expire" in each]

    def days_left():
        return round((parse_time(reapd.ctl.status()["credential_expiry"]) - time.time()) / 86400)

    files.write(inline(*files.pair(days=29)))
    reapd.start()
    assert (days_left(), len(warnings())) == (29, 1)
    wait_until(lambda: reapd.journal(REAPD_ALERT="credential-expiry", level="warning"))

    files.save("both.pem", "".join(files.pair(days=31)))
    files.write({"client-certificate": "both.pem", "client-key": "both.pem"})
    assert deleted_by(cluster, "first") == "reapd"
    assert (days_left(), warnings()) == (31, [])

    cluster.plane.account(accounts.rules(), user="renewed")
    files.save("both.pem", "".join(files.pair(name="renewed")))
    assert deleted_by(cluster, "second") == "renewed"


def test_a_rotated_token_is_picked_up_without_a_new_list(cluster, files, reapd):
    tokens = {name: files.token(name) for name in ("first", "second", "third")}
    files.write({"tokenFile": files.save("token", tokens["first"])})
    reapd.start()
    cluster.forget_requests()

    files.save("token", "")
    assert deleted_by(cluster, "half-way") == "first"
    files.save("token", tokens["second"])
    assert deleted_by(cluster, "rotated") == "second"
    files.write({"token": tokens["third"]})
    assert deleted_by(cluster, "replaced") == "third"

    assert [each.uri for each in cluster.requests() if each.verb == "list" and each.resource != "services"] == []
    assert not any(token in reapd.log() for token in tokens.values())


def test_a_kubeconfig_that_is_missing_or_broken_works_once_it_is_mended(cluster, files, reapd):
    clock = SkipClock(reapd)
    files.save("kubeconfig", "clusters: [\n")
    reapd.start(fresh=False)
    wait_until(lambda: f"{files.path}:2: not valid YAML" in (reapd.ctl.status()["error"] or ""))
    files.path.unlink()
    clock.run_until(lambda: "No such file" in reapd.ctl.status()["error"])

    files.write()
    clock.skip(10)

    assert deleted_by(cluster, "api") == "reapd"


def test_a_plugins_token_is_renewed_during_a_watch_without_a_gap(cluster, files, reapd, make_proxy):
    proxy, clock = make_proxy(cluster), SkipClock(reapd)
    first, second, third = (files.token(name) for name in ("first", "second", "third"))
    expiry = datetime.fromtimestamp(time.time() + 48, timezone.utc).isoformat()
    files.answer({"token": first, "expirationTimestamp": expiry})
    files.write(files.plugin(), {"server": proxy.url})
    # A request that is under way when the clock skips would time out, and take the watches with it.
    reapd.start(RULE, ini.cluster(Events="no"))
    assert deleted_by(cluster, "early") == "first"
    wait_until(lambda: reapd.ctl.history(action="force-delete", result="done"))
    assert len(files.plugin_runs()) == 1

    files.answer({"token": second})
    clock.skip(37)
    wait_until(lambda: len(files.plugin_runs()) == 2)
    clock.skip(12)
    assert deleted_by(cluster, "late") == "second"

    # One that names no expiry serves until it is refused.
    files.answer({"token": third, "expirationTimestamp": "0001-01-01T00:00:00Z"})  # Go's way to write no time
    proxy.on(lambda exchange: second in exchange.headers["Authorization"], refuse(401), times=None)
    assert deleted_by(cluster, "revoked") == "third"
    clock.skip(4)
    assert deleted_by(cluster, "last") == "third"
    assert len(files.plugin_runs()) == 3
    assert proxy.seen(watches()) == proxy.open_watches()


def test_a_plugin_that_hangs_is_killed_and_blocks_nothing(cluster, other_cluster, files, reapd):
    clock = SkipClock(reapd)
    files.write(files.plugin("[ -e answer ] && exec cat answer; echo $$ >pid; exec sleep 600"))
    pod = other_cluster.stuck_pod("shop/api")
    reapd.start(RULE, ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig), fresh=False)
    wait_until(lambda: not pod.exists())
    pid = wait_until(lambda: (files.directory / "pid").exists() and (files.directory / "pid").read_text().strip())

    clock.run_until(lambda: "plugin timed out after 20s" in (reapd.ctl.status()["error"] or ""))
    wait_until(lambda: not Path(f"/proc/{pid}").exists())

    files.answer({"token": files.token()})
    clock.run_until(lambda: reapd.ctl.status()["fresh"], step=2)
