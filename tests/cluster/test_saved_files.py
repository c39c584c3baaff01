"""Kubeconfigs, certificates, secrets and imports as people save them. The configuration has test_config_files.py.

Each gives the same result as the clean file, or a message that names the cause. There is a cluster or section for
each way of saving, so that one run tries them all.
"""

import base64
import json
import ssl

import pytest
import yaml

from support import ini
from support.fence_agent import FenceAgent
from support.kubeconfigs import Kubeconfigs, encode
from support.proxy import reply
from support.saving import ENCODINGS, WAYS, quoted

SECRET = "s3cret-Zq7"
WORD_WAYS = {**WAYS, "quoted": quoted}
# A comment cannot follow base64, and nobody puts one there.
PEM_WAYS = {name: way for name, way in WAYS.items() if name not in ("inline-comments", "comments-after-tabs")}
# Any character can belong to a password, so these are tried as they stand, and named if they are refused.
PASSWORD_MISTAKES = {
    "indented": "blanks at its ends",
    "trailing-blanks": "blanks at its ends",
    "quoted": "blanks at its ends",
    "only-quoted": "quotes around it",
    "comment-line": "must hold the password on one line",
    "long-line": "must hold the password on one line",
    "inline-comments": "a comment after it",
    "comments-after-tabs": "a comment after it",
}
PASSWORD_WAYS = {**WORD_WAYS, "only-quoted": lambda text: f"'{text.strip()}'\n".encode()}


@pytest.fixture
def files(cluster, tmp_path):
    return Kubeconfigs(cluster, tmp_path)


@pytest.fixture
def fleet(make_reapd, tmp_path):
    """Its clusters are the files *.yaml of `files`."""
    reapd = make_reapd()
    (tmp_path / "secrets").mkdir()
    reapd.config.write_text(reapd.config.read_text() + f"ClusterDirectory={tmp_path}\n")
    return reapd


def messages(done):
    assert SECRET not in done.stderr
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_kubeconfigs_tokens_and_certificates(cluster, files, fleet):
    token, (certificate, key) = files.token(), files.pair()
    stranger, _ = files.pair(name="stranger", is_ca=True)
    sections = []

    def add(name, user, way=str.encode, ca=None, **style):
        cluster.namespace(name)  # names may share a cluster only if their namespaces differ
        sections.append(ini.cluster(name, Namespaces=name))
        fields = ca and {"certificate-authority-data": None, "certificate-authority": f"secrets/{name}.ca"}
        files.save(f"secrets/{name}.ca", ca or b"")
        files.save(f"{name}.yaml", way(yaml.safe_dump(files.document(user, fields), **style)))

    for name, way in WORD_WAYS.items():
        user = {"tokenFile": files.save(f"secrets/{name}", way(token + "\n"))}
        add(
            f"token-{name}",
            user,
            WAYS.get(name, str.encode),
            default_style='"' if name == "quoted" else None,
            width=1e9,
        )
    for name, way in PEM_WAYS.items():
        both = files.save(f"secrets/{name}.pem", way(key + certificate))
        add(f"pem-{name}", {"client-certificate": both, "client-key": both}, ca=way(stranger + files.ca))
    windows = [encode("\ufeff" + each.replace("\n", "\r\n")) for each in (certificate, key)]
    add("inline", {"client-certificate-data": windows[0], "client-key-data": windows[1]})

    fleet.once(ini.stuck_pods(), *sections, dry_run=True)

    users = [request.user for request in cluster.requests() if (request.verb, request.resource) == ("list", "pods")]
    assert users.count("system:serviceaccount:default:robot") >= len(WORD_WAYS)
    assert users.count("reapd") >= len(PEM_WAYS) + 1


def test_what_cannot_be_read_as_meant_is_named(files, fleet):
    clean = yaml.safe_dump(files.document({"token": SECRET}))
    der = {"certificate-authority-data": None, "certificate-authority": "secrets/ca.cer"}
    files.save("secrets/ca.cer", ssl.PEM_cert_to_DER_cert(files.ca))

    def token_file(name, content):
        return yaml.safe_dump(files.document({"tokenFile": files.save(f"secrets/{name}", content)}))

    cases = {
        "indent with spaces, not tabs": clean.replace("    server", "\tserver"),
        "there is a no-break space": clean.replace("kind: ", "kind:\u00a0"),
        "indented with no-break spaces": clean.replace("    token", "\u00a0\u00a0token"),
        "this is not UTF-8": f"# Zürich\n{clean}".encode("latin-1"),
        "there is a NUL byte": clean.encode("utf-16-le"),
        "if it is DER": yaml.safe_dump(files.document({"token": SECRET}, der)),
        "empty must hold one token": token_file("empty", "\n"),
        "header must hold one token": token_file("header", f"Bearer {SECRET}\n"),
        "curly: the token has a typographic quote": token_file("curly", f"\u201c{SECRET}\u201d\n"),
    }
    for number, content in enumerate(cases.values()):
        files.save(f"case-{number}.yaml", content)

    said = messages(fleet.once(ini.stuck_pods(), status=1))

    for number, words in enumerate(cases):
        about = [each["message"] for each in said if each.get("REAPD_CLUSTER") == f"case-{number}"]
        assert any(words in message and str(files.directory) in message for message in about), (words, about)


def test_the_files_for_prometheus(cluster, files, make_reapd, make_proxy):
    cluster.node("dead").unreachable()
    reapd, server = make_reapd(), make_proxy(cluster)
    basic = base64.b64encode(f"reapd:{SECRET}".encode()).decode()
    admitted = set()

    def answer(exchange):
        known = exchange.headers["Authorization"] in (f"Bearer {SECRET}", f"Basic {basic}")
        admitted.update([exchange.path.split("/")[1]] * known)
        reply(503 if known else 401, b"")(exchange)

    def section(name, ca, **settings):
        paths = {key: files.directory / files.save(name, content) for key, content in settings.items()}
        return ini.cluster(
            name,
            Kubeconfig=cluster.kubeconfig,
            PrometheusURL=f"{server.url}/{name}",
            PrometheusCAFile=files.directory / files.save(f"{name}.crt", PEM_WAYS.get(ca, str.encode)(files.ca)),
            PrometheusUser="reapd" if "PrometheusPasswordFile" in settings else None,
            **paths,
        )

    server.on(lambda _: True, answer, times=None)
    reapd.once(
        ini.nodes(),
        *(section(f"token-{name}", name, PrometheusTokenFile=way(SECRET + "\n")) for name, way in WORD_WAYS.items()),
        *(section(name, "clean", PrometheusPasswordFile=way(SECRET + "\n")) for name, way in PASSWORD_WAYS.items()),
        dry_run=True,
        status=None,
    )

    assert admitted == {*(f"token-{name}" for name in WORD_WAYS), *ENCODINGS}
    # The records say only that these are names for one cluster.
    said = {
        each["REAPD_CLUSTER"]: each["message"] for each in reapd.journal() if "no node is removed" in each["message"]
    }
    assert {name: said[name] for name, words in PASSWORD_MISTAKES.items() if words not in said[name]} == {}
    assert SECRET not in reapd.log()


def test_webhook_urls_and_the_passwords_of_fence_devices(cluster, files, reapd, reapctl, receiver, tmp_path):
    agent, sections = FenceAgent(tmp_path), []
    for name, way in WORD_WAYS.items():
        path = tmp_path / files.save(f"{name}.url", way(f"{receiver.url}/{name}\n"))
        sections.append(ini.section(f"Notify {name}", URLFile=path))
    for name, way in PASSWORD_WAYS.items():
        agent.at(cluster.node(name), "status", f'grep -qx "password={SECRET}" "$plug.input" || exit 1')
        sections.append(agent.section(name, PasswordFile=tmp_path / files.save(f"{name}.password", way(SECRET + "\n"))))
    reapd.configure(ini.nodes(FenceAfter="5m"), *sections)

    findings = reapctl.json("check", "--notify", status=1)["findings"]

    assert {request.path for request in receiver.requests} == {f"/{name}" for name in WORD_WAYS}
    problems = [each["message"] for each in findings if (each["check"], each["result"]) == ("fence", "problem")]
    said = {name: message for name in PASSWORD_WAYS for message in problems if f"node {name}:" in message}
    assert said.keys() == PASSWORD_MISTAKES.keys()
    assert {name: said[name] for name, words in PASSWORD_MISTAKES.items() if words not in said[name]} == {}
    assert SECRET not in json.dumps(findings)


IMPORTS = {
    "values": "config:\n  dryRun: true\n  nodeMinAge: 5m\n  removableFinalizers:\n  - example.com/drain\n",
    "policy": "kind: CrashLoopPolicy\nmetadata:\n  name: web\nspec:\n  dryRun: true\n  restartThreshold: 3\n",
    "environment": 'DRY_RUN=true\nexport NODE_MIN_AGE="5m"\nNODE_LABEL_SELECTOR=pool in (a, b)\n',
    "flags": "--dry-run=true\n--namespace-exclude-regex='^blog$'\n",
    "helm": "helm install nodereaper ./chart --set config.dryRun=true,config.nodeMinAge=5m\n",
}


@pytest.mark.parametrize("text", IMPORTS.values(), ids=IMPORTS)
def test_imports(make_reapd, tmp_path, text):
    reapctl, results = make_reapd().ctl, {}
    for name, way in WAYS.items():
        (tmp_path / "input").write_bytes(way(text))
        lines = reapctl.run("import", "--cluster", "prod", tmp_path / "input").stdout.splitlines()
        results[name] = [line for line in lines if not line.startswith("#")]

    assert "DryRun=yes" in results["clean"]
    assert [name for name in results if results[name] != results["clean"]] == []


def test_an_import_that_was_copied_from_a_web_page(make_reapd):
    pasted = IMPORTS["policy"].replace(": ", ":\u00a0", 1)
    assert "there is a no-break space" in make_reapd().ctl.run("import", "-", input=pasted, status=1).stderr
