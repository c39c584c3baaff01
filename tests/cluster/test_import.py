"""reapctl import, on each kind of example in the three originals' manuals and on their traps."""

import json
import socket
import subprocess
import textwrap

import pytest

from support.paths import REAPCTL, ROOT
from support.probe import probe

SECRET = "hunter2"
PODS = "StuckPods terminating-pod-reaper-prod"
NODES = "Nodes nodereaper-prod"
CLUSTER = "Cluster prod"
POLICY = "apiVersion: crashloop-operator.lauger.de/v1alpha1\nkind: CrashLoopPolicy\n"
CHART_PROTECTIONS = (
    "karpenter.sh/do-not-disrupt=true karpenter.sh/do-not-evict=true "
    "cluster-autoscaler.kubernetes.io/scale-down-disabled=true nodereaper.io/do-not-delete=true"
)


class Importer:
    def __init__(self, reapd):
        self.reapd = reapd

    def run(self, *texts, flags=("--cluster", "prod"), status=0):
        paths = [self.reapd.directory / f"input-{index}" for index in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        done = self.reapd.ctl.run("import", *flags, *paths, status=status)
        assert SECRET not in done.stdout + done.stderr
        return done

    def settings(self, *texts, **options):
        """What reapd makes of the output, by section; and the notes as one line."""
        output = self.reapd.directory / "imported.conf"
        output.write_text(self.run(*texts, **options).stdout)
        self.reapd.run("--check-config", "--config", output)

        sections = {}
        for name, value in probe("describe", output).items():
            title, _, key = name.rpartition(".")
            sections.setdefault(title, {})[key] = value
        notes = [line[4:] for line in output.read_text().splitlines() if line.startswith("#")]
        return sections, " ".join(notes)


@pytest.fixture
def importer(make_reapd):
    return Importer(make_reapd())


def case(name, text, expected, *notes):
    return pytest.param(text if isinstance(text, list) else [text], expected, notes, id=name)


CRASHLOOP_OPERATOR = [
    case(
        "chart-defaults",
        "helm install clo oci://registry.example/charts/crashloop-operator \\\n  --namespace ops --create-namespace",
        {
            CLUSTER: {"CrashLoopPolicies": "yes", "LeaderElect": "yes", "Namespaces": ""},
            "Daemon": {"MetricsListen": ""},
        },
        "reapd/max-actions",
        "deletes-volumes",
    ),
    case(
        "chart-metrics",
        "helm upgrade --install crashloop-operator ./chart --set metrics.service.enabled=true \\\n"
        "  --set metrics.serviceMonitor.enabled=true",
        {"Daemon": {"MetricsListen": ":8080"}},
    ),
    case(
        "chart-scoped-to-its-release",
        "helm install crashloop-operator ./chart -n shop --set scope.mode=namespace",
        {CLUSTER: {"Namespaces": "shop", "LeaseNamespace": "shop"}},
    ),
    case(
        "first-policy",
        POLICY + "metadata: {name: main}\nspec:\n  restartThreshold: 7\n  durationThreshold: '45m'\n"
        "  allReplicasFailing: false\n  # targets: [CronJob]\n  excludeNamespaces:\n    - kube-system\n    - vault\n",
        {
            "CrashLoop main": {
                "DryRun": "no",
                "MinFailing": "0",
                "MaxActions": "0",
                "Clusters": "prod",
                "RestartThreshold": "7",
                "DurationThreshold": "45m",
                "AllReplicasFailing": "no",
                "ExcludeNamespaces": "kube-system vault",
            },
            CLUSTER: {"CrashLoopPolicies": "no"},
        },
        "operator-owned",
    ),
    case(
        "excluded-workloads",
        "spec:\n  excludeWorkloadSelector:\n    matchLabels:\n      argocd.argoproj.io/instance: shop\n",
        {"CrashLoop default-prod": {"ExcludeWorkloadSelector": "argocd.argoproj.io/instance=shop"}},
    ),
    case(
        "slow-loops",
        "spec: {watchTerminationReasons: [OOMKilled], restartThreshold: 12, restartWindow: 2h}",
        {"CrashLoop default-prod": {"WatchTerminationReasons": "OOMKilled", "RestartWindow": "2h"}},
    ),
    case(
        "documents-and-lists",
        POLICY + "metadata: {name: a, annotations: {reapd/allow: critical, reapd/max-actions: 2/1h}}\n---\n"
        "kind: List\nitems:\n"
        "- {kind: CrashLoopPolicy, metadata: {name: b}, spec: {dryRun: true, excludeNamespaces: []}}\n"
        "- {kind: CrashLoopPolicy, metadata: {name: c}, spec: {excludeWorkloadSelector: {}}}\n",
        {
            "CrashLoop a": {"Allow": "critical", "MaxActions": "2/1h"},
            "CrashLoop b": {"DryRun": "yes", "ExcludeNamespaces": ""},
            "CrashLoop c": {"Enabled": "no"},
        },
        "excludes every workload",
    ),
]

TERMINATING_POD_REAPER = [
    case(
        "pods-chart-defaults",
        "helm install tpr charts/terminating-pod-reaper -n ops --set image.repository=registry.example/tpr\n"
        "kubectl -n ops logs deploy/tpr -f",
        {PODS: {"DryRun": "yes", "ExtraGrace": "1m", "MaxActions": "200/30s", "OwnerKinds": "ReplicaSet Job"}},
        "volume-attached",
        "for the pod are not carried over: image.",
    ),
    case(
        "filters",
        '--set config.filters.namespaceIncludeSelector="reap=on" \\\n'
        '--set config.filters.namespaceExcludeRegex="^infra-" \\\n'
        '--set config.filters.podExcludeSelector="keep=true\\,tier!=web" --set config.dryRun=false',
        {
            PODS: {
                "DryRun": "no",
                "NamespaceIncludeSelector": "reap=on",
                "NamespaceExcludeRegex": "^infra-",
                "PodExcludeSelector": "keep=true,tier!=web",
            }
        },
    ),
    case("any-owner", "--set '{config.ownerKinds}={}'", {PODS: {"OwnerKinds": ""}}),
    case(
        "least-privilege",
        "helm install tpr ./chart --set rbac.scope=namespaced --set '{config.watchNamespaces}={shop,blog}'",
        {CLUSTER: {"Namespaces": "shop blog"}},
    ),
    case(
        "highly-available",
        """
        replicaCount: 2   # one stands by
        config:
          dryRun: false
        affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}
        tolerations:
          - {key: node.kubernetes.io/unreachable, operator: Exists}
        resources:
          limits: {memory: 256Mi}
        metrics: {serviceMonitor: {enabled: true}}
        """,
        {PODS: {"DryRun": "no"}, CLUSTER: {"LeaderElect": "yes"}, "Daemon": {"MetricsListen": ":8080"}},
        "affinity, tolerations, resources",
    ),
    case(
        "values-with-an-overlay",
        ["USER-SUPPLIED VALUES:\nconfig: {extraGraceSeconds: 5, dryRun: true}", "config: {dryRun: false}"],
        {PODS: {"DryRun": "no", "ExtraGrace": "5s"}},
    ),
    case(
        "a-variable-beats-a-flag",
        """
        kind: Deployment
        spec:
          template:
            spec:
              containers:
                - {name: proxy, image: registry.example/proxy, args: [--upstream=x]}
                - name: manager
                  image: registry.example/terminating-pod-reaper:1
                  args: [--dry-run=false, --extra-grace-seconds, "5", -sync-period-seconds=120,
                         --max-deletions-per-interval=-1]
                  envFrom: [{configMapRef: {name: settings}}]
                  env:
                    - {name: EXTRA_GRACE_SECONDS, value: "90"}
                    - {name: SYNC_PERIOD_SECONDS, value: ""}
                    - {name: NAMESPACE_EXCLUDE_REGEX}
        ---
        {kind: ConfigMap, metadata: {name: settings}, data: {MAX_CONCURRENT_RECONCILES: "8"}}
        """,
        {
            PODS: {"DryRun": "no", "ExtraGrace": "1m30s", "NamespaceExcludeRegex": "", "MaxActions": "0"},
            CLUSTER: {"SyncPeriod": "2m", "MaxConcurrentActions": "8"},
        },
    ),
    case(
        "environment-file",
        "DRY_RUN=no\nexport MAX_DELETIONS_PER_INTERVAL='50' # fewer\nPOD_EXCLUDE_SELECTOR=tier in (db, cache)\n"
        "NAMESPACE_INCLUDE_REGEX=^team-\\d+$\nREAP_OWNER_KINDS=Job, StatefulSet\nEXTRA_GRACE=1\n",
        {
            PODS: {
                "DryRun": "yes",
                "MaxActions": "50/30s",
                "PodExcludeSelector": "tier in (db, cache)",
                "NamespaceIncludeRegex": "^team-\\d+$",
                "OwnerKinds": "Job StatefulSet",
            }
        },
        "takes that as a dry run",
        "EXTRA_GRACE is not carried over",
    ),
    case(
        "a-value-from-elsewhere-means-a-dry-run",
        "env:\n- {name: DRY_RUN, value: 'false'}\n"
        "- {name: NAMESPACES, valueFrom: {configMapKeyRef: {name: x, key: y}}}",
        {PODS: {"DryRun": "yes"}},
        "NAMESPACES is not carried over",
    ),
    case(
        "a-values-file-that-is-missing-means-a-dry-run",
        "helm install terminating-pod-reaper ./chart -f ha.yaml --set config.dryRun=false",
        {PODS: {"DryRun": "yes"}},
        "More settings are in ha.yaml",
    ),
    case(
        "a-command-with-its-values-file",
        ["helm install terminating-pod-reaper ./chart -n ops -f input-1", "replicaCount: 3\nconfig: {dryRun: false}"],
        {PODS: {"DryRun": "no"}, CLUSTER: {"LeaderElect": "yes"}},
    ),
    case(
        "set-beats-a-values-file",
        ["helm install tpr ./chart -f input-1 --set config.dryRun=true", "config: {dryRun: false, ownerKinds: [Job]}"],
        {PODS: {"DryRun": "yes", "OwnerKinds": "Job"}},
    ),
    case(
        "namespaces-do-not-confine-another-rule",
        ["NAMESPACES=shop,blog", "NODE_MIN_AGE=1h"],
        {PODS: {"NamespaceIncludeRegex": "^(shop|blog)$"}, CLUSTER: {"Namespaces": ""}, NODES: {"NodeMinAge": "1h"}},
    ),
]

NODE_REAPER = [
    case(
        "quick-start",
        "helm install nodereaper oci://registry.example/charts/nodereaper --namespace ops --set config.dryRun=true",
        {NODES: {"DryRun": "yes", "ProtectionAnnotations": CHART_PROTECTIONS}},
        "control-plane",
    ),
    case(
        "local-run",
        "DRY_RUN=true LOG_LEVEL=DEBUG nodereaper",
        {NODES: {"DryRun": "yes", "ProtectionAnnotations": ""}, "Daemon": {"LogLevel": "debug"}},
    ),
    case(
        "nodes-values",
        """
        cronjob: {schedule: "0 * * * *"}
        config:
          nodeMinAge: 2H
          deletionTimeout: 1d
          nodeLabelSelector: {pool: batch, example.com/spot: true}
          protectionAnnotations: ["note=keep, please", nonsense, a=1, a=2]
          unhealthyTaints: [example.com/broken]
          removableFinalizers: [karpenter.sh/termination]
        """,
        {
            NODES: {
                "DryRun": "no",
                "Reap": "unreachable not-ready tainted empty",
                "MaxActions": "0",
                "MinEmptyDuration": "10m",
                "NodeMinAge": "2h",
                "DeletionTimeout": "1d",
                "NodeLabelSelector": "pool=batch,example.com/spot=true",
                "ProtectionAnnotations": "note=keep a=2",
                "UnhealthyTaints": "example.com/broken",
            }
        },
        "cronjob.schedule is not carried over",
        "is how Karpenter drains",
    ),
    case(
        "prometheus",
        """
        prometheus:
          enabled: true
          url: "http://metrics.example:9090/"
          minEmptyDuration: 20m
          authentication: {enabled: true, existingSecret: {name: login, usernameKey: u, passwordKey: p}}
        """,
        {
            CLUSTER: {"PrometheusURL": "http://metrics.example:9090", "PrometheusUser": "CHANGE-ME"},
            NODES: {"MinEmptyDuration": "20m"},
        },
        "Put Prometheus' password in",
    ),
    case(
        "prometheus-without-a-wait",
        "prometheus: {enabled: true, url: 'http://metrics.example:9090', minEmptyDuration: 0s}\n",
        {NODES: {"MinEmptyDuration": "10m"}},
        "MinEmptyDuration is 10m",
    ),
    case(
        "slack",
        "slack:\n  enabled: true\n  existingSecret: {name: chat, key: url}\n",
        {"Notify nodereaper-prod": {"Type": "slack", "Actions": "delete-node remove-finalizers", "Clusters": "prod"}},
        "Put the Slack webhook's URL in",
    ),
    case(
        "secrets-are-left-out",
        f"SLACK_WEBHOOK_URL=https://hooks.example/{SECRET}\nPROMETHEUS_ENABLED=ON\nPROMETHEUS_USERNAME=reader\n"
        f"PROMETHEUS_URL=https://me:{SECRET}@metrics.example\nPROMETHEUS_PASSWORD=it's {SECRET}\nTOKEN={SECRET}\n",
        {CLUSTER: {"PrometheusURL": "https://metrics.example", "PrometheusUser": "reader"}, NODES: {"DryRun": "no"}},
    ),
    case(
        "a-misspelt-switch-is-live",
        "DRY_RUN=ture\nENABLE_FINALIZER_CLEANUP=\n",
        {NODES: {"DryRun": "no", "EnableFinalizerCleanup": "no"}},
        "takes that as live",
    ),
    case(
        "saved-by-powershell",
        "config:\r\n  nodeMinAge: 5m\r\n  dryRun: true".encode("utf-16"),
        {NODES: {"DryRun": "yes", "NodeMinAge": "5m"}},
    ),
]


@pytest.mark.parametrize(("texts", "expected", "notes"), CRASHLOOP_OPERATOR + TERMINATING_POD_REAPER + NODE_REAPER)
def test_the_output_is_valid_and_means_the_same(importer, texts, expected, notes):
    sections, printed = importer.settings(*texts)

    assert {title: {key: sections[title][key] for key in keys} for title, keys in expected.items()} == expected
    assert [note for note in notes if note not in printed] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DRY_RUN=true", "say which with --from"),
        (
            "NAMESPACES=a\nNODE_MIN_AGE=1h",
            "input-0:2: this mixes several programs' settings: NODE_MIN_AGE is for nodereaper, but NAMESPACES is",
        ),
        ("# nothing\n", "found no settings"),
        ("kind: CrashloopPolicy\nmetadata: {name: a}", "only objects of these kinds: CrashloopPolicy"),
        ("\nEXTRA_GRACE_SECONDS=-1", 'input-0:2: EXTRA_GRACE_SECONDS: ExtraGrace="-1s" is negative'),
        ("MAX_DELETIONS_PER_INTERVAL=-1", "is not a rate"),
        ("--dry-run false --namespaces=a", "word 2 is not a flag"),
        ("PROMETHEUS_ENABLED=true", "has no URL"),
        ("spec: {restartTreshold: 3}", "did you mean restartThreshold?"),
        ("spec: {durationThreshold: 2 hours}", "spec.durationThreshold"),
        ("spec: {}\n---\nspec: {}", "the policy default is also at"),
        ("scope: {mode: namespace}", "do not say which namespace"),
        (f"NODE_MIN_AGE=1h\nhttps://hooks.example/{SECRET}", "input-0:2: expected NAME=value"),
    ],
)
def test_what_is_unclear_or_wrong_gives_an_error_and_no_output(importer, text, message):
    done = importer.run(text, status=1)

    assert message in " ".join(done.stderr.split())
    assert done.stdout == ""


def test_a_policy_replaces_no_section_but_its_own_earlier_import(importer):
    reapd = importer.reapd
    clusters = "[Cluster east]\nKubeconfig=/east\n[Cluster west]\nKubeconfig=/west\n"
    reapd.configure((ROOT / "etc/reapd.conf").read_text(), clusters, "[CrashLoop Mine]\n")
    before = probe("describe", reapd.config)
    policies = [f"{POLICY}metadata: {{name: {name}}}\n" for name in ("default", "mine", "web")]

    for cluster in ("east", "west", "east", "west"):
        output = importer.run(*policies, flags=("--cluster", cluster)).stdout
        (reapd.drop_in.parent / f"60-{cluster}.conf").write_text(output)

    after = probe("describe", reapd.config)
    assert before.items() <= after.items()
    assert {key: after[key] for key in after.keys() - before.keys() if key.endswith(".Clusters")} == {
        "CrashLoop default-east.Clusters": "east",
        "CrashLoop default-west.Clusters": "west",
        "CrashLoop mine-east.Clusters": "east",
        "CrashLoop mine-west.Clusters": "west",
        "CrashLoop web.Clusters": "east",
        "CrashLoop web-west.Clusters": "west",
    }
    assert "\n[CrashLoop default-imported]\n" in importer.run("spec: {}", flags=("--config", "/absent")).stdout


def test_from_settles_whose_default_applies(importer):
    pods, _ = importer.settings("config: {}", flags=("--cluster", "prod", "--from", "terminating-pod-reaper"))
    nodes, _ = importer.settings("config: {}", flags=("--cluster", "prod", "--from", "NodeReaper"))

    assert (pods[PODS]["DryRun"], nodes[NODES]["DryRun"]) == ("yes", "no")


@pytest.mark.parametrize("values", ["USER-SUPPLIED VALUES:\nnull\n", "null\n"])
def test_a_release_without_values_has_the_charts_defaults(importer, values):
    assert "say which with --from" in importer.run(values, status=1).stderr

    sections, _ = importer.settings(values, flags=("--cluster", "prod", "--from", "nodereaper"))

    assert sections[NODES]["ProtectionAnnotations"] == CHART_PROTECTIONS


def test_a_secret_belongs_where_the_units_give_it_to_the_service_user(importer):
    sections, _ = importer.settings(f"SLACK_WEBHOOK_URL=https://hooks.example/{SECRET}")

    assert sections["Notify nodereaper-prod"]["URLFile"] == str(importer.reapd.directory / "secrets/prod-slack-url")


def test_standard_input_may_be_a_socket():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"NODE_MIN_AGE=7h\n")
        ours.shutdown(socket.SHUT_WR)
        command = [REAPCTL, "import", "--config", "/absent", "-"]
        assert "NodeMinAge=7h" in subprocess.check_output(command, stdin=theirs, text=True, timeout=60)


def test_a_live_rule_does_not_spread_to_a_fleet(importer):
    importer.reapd.configure("[Cluster east]\nKubeconfig=/east\n[Cluster west]\nKubeconfig=/west\n")

    assert "say with --cluster" in importer.run("NODE_MIN_AGE=1h", flags=(), status=1).stderr
    sections, _ = importer.settings("CLUSTER_NAME=west", flags=())
    assert sections["Nodes nodereaper-west"]["Clusters"] == "west"
    assert sections["Cluster west"]["Kubeconfig"] == "/west"

    assert "was not read" not in importer.run("NODE_MIN_AGE=1h").stdout
    assert "was not read" not in importer.run("NODE_MIN_AGE=1h", flags=("--config", "/absent")).stdout
    importer.reapd.configure("[Cluster east]\nKubeconfg=/east\n")
    assert "configuration was not read" in importer.run("NODE_MIN_AGE=1h", flags=()).stdout


@pytest.mark.parametrize(("name", "file"), [("prod", "prod"), ("prod.old", "prod.old.kubeconfig")])
def test_a_cluster_that_import_cannot_see_gets_the_file_that_enroll_writes(importer, name, file):
    sections, _ = importer.settings("NODE_MIN_AGE=1h", flags=("--cluster", name))

    assert sections[f"Cluster {name}"]["Kubeconfig"] == str(importer.reapd.directory / "clusters" / file)


def test_an_imported_rule_acts_on_the_cluster(cluster, reapd, reapctl):
    cluster.stuck_pod("shop/api")
    cluster.stuck_pod("blog/api")
    flags = "--dry-run=false --namespace-exclude-regex=^blog$"

    reapd.once(json.loads(reapctl.run("import", "--json", "-", input=flags).stdout)["configuration"])

    assert cluster.written() == ["delete pods shop/api"]
