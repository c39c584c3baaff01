"""Each limit in reapd(8): past it comes a clear refusal, within a cap on memory."""

import contextlib
import gzip
import itertools
import json
import socket
import subprocess

import pytest
import yaml

from support import ini, wait_until
from support.kubeconfigs import Kubeconfigs
from support.memory_cap import capped
from support.paths import REAPCTL, REAPD
from support.programs import check_exit, environment
from support.prometheus import fetch, metrics_address
from support.proxy import lists, reply

MIB = 1 << 20
ENDLESS = "/dev/zero"
PROTOBUF = "application/vnd.kubernetes.protobuf"
# Within the limits on size, and gigabytes if they were parsed.
MANY_VALUES = b"[" + b"{}," * MIB + b"{}]"
MANY_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))


def run_capped(reapd, *command, status):
    __tracebackhide__ = True
    env = environment(**reapd.env)
    done = subprocess.run([*capped(), *command], env=env, capture_output=True, errors="replace", timeout=300)
    check_exit(command[0].name, done.returncode, done.stderr, status)
    assert "out of memory" not in done.stderr
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / f"file-{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return lambda content: ENDLESS if content is ENDLESS else save(content)


def test_the_cap_holds(make_reapd):
    """Reading a recording's longest line takes 64 MiB."""
    command = [*capped(40), REAPCTL, "replay", ENDLESS]
    done = subprocess.run(command, env=environment(**make_reapd().env), capture_output=True, text=True, timeout=60)
    assert "out of memory" in done.stderr or "AddressSanitizer" in done.stderr


def test_the_configuration(make_reapd, save):
    reapd = make_reapd()
    for content, words in (
        (ENDLESS, "larger than the limit of 4194304 bytes"),
        ("[CrashLoop]\nExcludeNamespaces=" + "a " * MIB, "more than 10000 entries"),
        ("".join(f"[Notify n{number}]\n" for number in range(20001)), "there are more than 20000 sections"),
        (f"[Nodes {'a' * 254}]", "253"),
        (f"[Cluster {'a' * 129}]", "128"),
    ):
        assert words in run_capped(reapd, REAPD, "--check-config", "--config", save(content), status=78)


def test_imports_and_recordings(make_reapd, save):
    reapd = make_reapd()
    for command, content, words in (
        ("import", ENDLESS, "larger than the limit of 8388608 bytes"),
        ("import", "a: " + "[" * 100_000, "nested too deeply, past 100 levels"),
        ("import", b"a: " + MANY_VALUES, "200,000 values"),
        ("import", MANY_ALIASES, "aliases expand too far"),
        ("import", "A=" + "x" * 65536, ":1: the line is longer than 65536 bytes"),
        ("import", "A=\n" * MIB, ":5001: there are more than 5000 settings"),
        ("import", "helm x\n" * 100_000, ":5001: there are more than 5000 settings"),
        ("replay", ENDLESS, ":1: the line is longer than 64 MiB"),
        ("replay", gzip.compress(MANY_VALUES), ":1: the JSON text has more than 200000 values"),
        ("replay", "[" * 100_000, "nesting too deep"),
    ):
        assert words in run_capped(reapd, REAPCTL, command, save(content), status=1)


def field(number, content):
    """Of a protobuf message."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2, *length, size]) + content


def pod_list(*pods):
    body = field(1, field(2, b"1")) + b"".join(field(2, pod) for pod in pods)
    return reply(200, b"k8s\0" + field(1, field(1, b"v1") + field(2, b"PodList")) + field(2, body), PROTOBUF)


def test_kubeconfigs_and_replies(cluster, make_reapd, make_proxy, save, tmp_path):
    """A cluster for each case, and one that reapd goes on looking after."""
    files, reapd = Kubeconfigs(cluster, tmp_path), make_reapd(cluster.kubeconfig)

    def kubeconfig(user):
        return save(yaml.safe_dump(files.document(user)))

    def answering(fault):
        proxy = make_proxy(cluster)
        proxy.on(lists("pods"), fault, times=None)
        return proxy.kubeconfig()

    identity = field(1, field(1, b"big") + field(3, b"case-8") + field(5, b"uid"))
    cases = {
        "larger than the limit of 8388608 bytes": ENDLESS,
        "aliases expand too far": save(MANY_ALIASES),
        "larger than the limit of 4194304 bytes": kubeconfig({"client-certificate": ENDLESS, "client-key": ENDLESS}),
        "larger than the limit of 1048576 bytes": kubeconfig({"tokenFile": ENDLESS}),
        "printed more than the limit of 1048576 bytes": kubeconfig(files.plugin(f"exec cat {ENDLESS}")),
        "larger than 16 MiB": answering(pod_list(identity + field(2, field(10, b"x" * 16 * MIB)))),
        "past 256 levels": answering(reply(200, b'{"kind":"PodList","items":[{"a":' + b"[" * 100_000)),
        "more than 200000 values": answering(reply(200, b'{"kind":"PodList","items":[{"a":' + MANY_VALUES + b"}]}")),
        "1 of the pods could not be decoded": answering(pod_list(identity + field(3, field(8, b"") * 4 * MIB))),
    }
    # Names may share a cluster only if their namespaces differ.
    sections = [ini.cluster(Namespaces="shop")]
    cluster.namespace("shop")
    for number, path in enumerate(cases.values()):
        cluster.namespace(f"case-{number}")
        sections.append(ini.cluster(f"case-{number}", Kubeconfig=path, Namespaces=f"case-{number}"))
    reapd.start(ini.stuck_pods(), *sections, fresh=False, wrapper=capped())

    for number, words in enumerate(cases):
        wait_until(lambda: words in json.dumps(reapd.ctl.status(f"case-{number}")), what=words)  # noqa: B023
    stuck = cluster.stuck_pod("shop/api")
    wait_until(lambda: not stuck.exists())


def test_a_list_that_never_ends(cluster, make_reapd, make_proxy):
    proxy, pages = make_proxy(cluster), itertools.count()

    def another_page(exchange):
        metadata = {"resourceVersion": "1", "continue": str(next(pages))}
        reply(200, {"kind": "PodList", "metadata": metadata, "items": []})(exchange)

    proxy.on(lists("pods"), another_page, times=None)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.configure(ini.stuck_pods())

    assert "the pages of the list do not end" in run_capped(reapd, REAPD, "--once", status=1)
    assert next(pages) == 10_000


def test_what_is_above_anything_real_is_taken(cluster, reapd):
    """A pod as large as etcd lets it be."""
    variables = [{"name": f"V{number}", "value": "x" * 100} for number in range(5000)]
    containers = [{"name": "app", "image": "app", "env": variables, "args": ["x" * 600_000]}]
    stuck = cluster.pod("shop/api", "Job", annotations={"a": "x" * 100_000}, pod_spec={"containers": containers})
    stuck.bind().delete(grace=1)
    reapd.start(ini.stuck_pods(ExtraGrace=0), wrapper=capped())
    wait_until(lambda: not stuck.exists())


def test_secrets_and_the_answer_of_prometheus(cluster, reapd, receiver, tmp_path):
    cluster.node("metal-1")
    receiver.answer = lambda request: (200, "x" * 17 * MIB if "large" in request.path else MANY_VALUES.decode())
    reapd.configure(
        ini.nodes(FenceAfter="5m"),
        ini.section("Fence metal-1", Agent="/bin/true", PasswordFile=ENDLESS),
        ini.section("Notify", URLFile=ENDLESS),
        ini.cluster(PrometheusURL=f"{receiver.url}/large"),
        ini.cluster("other", Kubeconfig=cluster.kubeconfig, PrometheusURL=f"{receiver.url}/many"),
    )

    said = run_capped(reapd, REAPCTL, "check", "--notify", status=1)

    for words in ("limit of 65536 bytes", "limit of 1048576 bytes", "than 16777216 bytes", "more than 200000 values"):
        assert words in said


def test_control_and_metrics_requests(make_reapd):
    reapd = make_reapd()
    reapd.start(ini.daemon(MetricsListen="127.0.0.1:0"), wrapper=capped())
    host, port = metrics_address(reapd).split(":")

    def answer(family, address, start, filler):
        """To a request that never ends."""
        with socket.socket(family) as client:
            client.settimeout(30)
            client.connect(address)
            with contextlib.suppress(ConnectionError):
                client.sendall(start)
                while filler:
                    client.sendall(filler * 65536)
            return client.recv(65536).decode()

    control, metrics = (socket.AF_UNIX, str(reapd.control_socket)), (socket.AF_INET, (host, int(port)))
    assert "larger than the limit of 256 KiB" in answer(*control, b'{"command": "', b"x")
    assert "nesting too deep" in answer(*control, b"[" * 100_000 + b"\n", b"")
    assert answer(*metrics, b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 20000, b"").startswith("HTTP/1.1 431")
    assert answer(*metrics, b"GET /" + b"x" * 20000, b"").startswith("HTTP/1.1 414")
    with contextlib.ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(control[1])
        assert "too many requests" in answer(*control, b"", b"")
    assert (fetch(f"http://{host}:{port}/healthz")[0], reapd.ctl.json("status")["clusters"]) == (200, [])
