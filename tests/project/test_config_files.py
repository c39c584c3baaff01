"""Configuration files as people write and save them."""

import re
import subprocess

import pytest

from support.paths import REAPD, ROOT
from support.probe import probe
from support.saving import WAYS, leftovers

CLEAN = """\
[Cluster prod]
Kubeconfig=prod.yaml
[CrashLoop web]
DryRun=no
NamespaceSelector=env in (a,b)
ExcludeNamespaces=a b
[Notify]
URL=https://chat.example/a#b;c
[Nodes]
"""

SAVED = {
    **{name: way(CLEAN) for name, way in WAYS.items()},
    "blanks around =": CLEAN.replace("=", " = ").encode(),
    "quotes": CLEAN.replace("=no", '="no"').replace("=env in (a,b)", "='env in (a,b)'").encode(),
    "semicolons": CLEAN.replace("\n", " ; it's so\n; why\n").encode(),
    "other spellings": CLEAN.replace("DryRun=no", "dry-run=FALSE").replace("CrashLoop", "crash_loop").encode(),
    "commas, continued": CLEAN.replace("=a b", "=a, \\\n   b,").encode(),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content=""):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def refusal(path):
    done = subprocess.run([REAPD, "--check-config", "--config", path], capture_output=True, text=True)
    assert done.returncode == 78, done.stderr
    return done.stderr


def test_a_file_means_the_same_however_it_was_saved(write):
    clean = probe("describe", write("reapd.conf", CLEAN))
    assert (clean["CrashLoop web.DryRun"], clean["CrashLoop web.ExcludeNamespaces"]) == ("no", "a b")
    assert clean["Nodes default.NodeMinAge"] == "30m"

    assert [name for name, content in SAVED.items() if probe("describe", write("reapd.conf", content)) != clean] == []
    assert probe("describe", write("reapd.conf", CLEAN.replace("#b;c", ""))) != clean

    main = write("reapd.conf")
    for name, content in SAVED.items():
        write("reapd.conf.d/10.conf", content)
        assert {**probe("describe", main), "Cluster prod.Kubeconfig": clean["Cluster prod.Kubeconfig"]} == clean, name


def test_no_line_or_name_is_cut_short(write):
    """inih by itself stops at 200 bytes of a line, and at 50 of a header."""
    names, stem = " ".join(f"team-{number}" for number in range(5000)), "a" * 250
    text = f"[CrashLoop {stem}1]\nExcludeNamespaces={names}\n[CrashLoop {stem}2]\n{' ' * 300}DryRun=no\n"

    settings = probe("describe", write("reapd.conf", text))

    assert settings[f"CrashLoop {stem}1.ExcludeNamespaces"] == names
    assert [settings[f"CrashLoop {stem}{number}.DryRun"] for number in (1, 2)] == ["yes", "no"]
    assert "reapd.conf:5: " in refusal(write("reapd.conf", text + "Wrong=1"))


def test_drop_ins_replace_values_in_name_order_and_leftovers_do_not(write, tmp_path):
    write("reapd.conf.d/20-b.conf", "[Nodes]\nNodeMinAge=2h\nReap=empty\n[Cluster a]\nKubeconfig=a.yaml\n")
    write("reapd.conf.d/10-a.conf", "[Nodes]\nNodeMinAge=1h\nDeletionTimeout=1m\n")
    write("reapd.conf.d/30.conf")
    for name in (*leftovers("30", ".conf"), "30.bak.conf.txt"):
        write(f"reapd.conf.d/{name}", "[StuckPods]\nExtraGrace=7s\n" if " " in name else "[Nodes]\nDryRun=no\n")
    main = write("reapd.conf", "[Nodes]\nNodeMinAge=5m\nMinEmptyDuration=1s\n")

    settings = probe("describe", main)
    assert settings["StuckPods default.ExtraGrace"] == "7s"

    keys = ("NodeMinAge", "DeletionTimeout", "MinEmptyDuration", "Reap", "DryRun")
    assert [settings[f"Nodes default.{key}"] for key in keys] == ["2h", "1m", "1s", "empty", "yes"]
    assert settings["Cluster a.Kubeconfig"] == f"{tmp_path}/reapd.conf.d/a.yaml"


def test_each_kubeconfig_in_the_directory_is_a_cluster_and_nothing_else_is(write, tmp_path):
    for name in (
        "a.yaml",
        "a.yaml.edge",
        "b.kubeconfig",
        "c.example.net",
        *leftovers("a", ".yaml"),
        "ca.crt",
        "README",
    ):
        write(f"clusters/{name}")
    write("clusters/old/d.yaml")
    main = write("reapd.conf", "[Cluster b]\nDryRun=yes\n")

    settings = probe("describe", main)

    assert {key: value for key, value in settings.items() if key.endswith(".Kubeconfig")} == {
        "Cluster a.Kubeconfig": f"{tmp_path}/clusters/a.yaml",
        "Cluster a.yaml.edge.Kubeconfig": f"{tmp_path}/clusters/a.yaml.edge",
        "Cluster b.Kubeconfig": f"{tmp_path}/clusters/b.kubeconfig",
        "Cluster c.example.net.Kubeconfig": f"{tmp_path}/clusters/c.example.net",
    }
    assert (settings["Cluster a.DryRun"], settings["Cluster b.DryRun"]) == ("no", "yes")
    checked = subprocess.run([REAPD, "--check-config", "--config", main], capture_output=True, text=True)
    assert "a - Copy.yaml: it is passed over" in checked.stderr
    assert "[Cluster a.yaml.20240501] has no kubeconfig" in refusal(write("named.conf", "[Cluster a.yaml.20240501]\n"))
    write("clusters/a.yml")
    assert "a.yaml is also the cluster a" in refusal(main)


FAULTS = {
    "DryRun=no": ":1: a key must follow a section header",
    "[Node]": ":1: there is no section [Node]; did you mean Nodes?",
    "[Nodes\nDryRun=no": ":1: a section header must end with ]",
    "[Nodes]\nDryRun": ":2: expected Key=value",
    "[Nodes]\nDryRun=nope": ':2: DryRun="nope" is neither yes nor no',
    "[Nodes]\nDryRun=": ':2: DryRun="" is neither yes nor no',
    "[Nodes]\r\n\r\nNodeMinAge=10": ':3: NodeMinAge="10" has no unit',
    "[Nodes]\nNodeMinAge=-1h": "is negative",
    "[Nodes]\nReap=empty\n  fenced": ":3: expected Key=value or [Section]; to continue a value",
    "[Nodes]\nMaxActions=0/1h": "write 0 for no limit, or DryRun=yes",
    "[Nodes]\nAllow=mass-failure": "can never be lifted",
    "[Nodes]\nClusters=": "must not be empty",
    "[Nodes]\nNodeLabelSelector=a in b": ":2: NodeLabelSelector",
    "[Nodes]\nNodeLabelSelector=“a=b”": ":2: the value starts with a typographic quote",
    "[StuckPods]\nNamespaceExcludeRegex=(": ":2: NamespaceExcludeRegex",
    "[CrashLoop]\nRestartThreshold=0": ':2: RestartThreshold="0" is not a whole number from 1',
    "[CrashLoop]\nExcludeNamespaces=kube-*": "cannot be a namespace",
    "[CrashLoop]\nTargets=DaemonSet": ':2: Targets="DaemonSet" is not known',
    "[CrashLoop]\nExcludeNamespaces=a\nExcludeNamespaces=b": ":3: ExcludeNamespaces is given twice in "
    "[CrashLoop default], here and on line 2; write one list",
    "[Nodes]\nDryRun=yes\n\ndry-run=no": ":4: DryRun is given twice in [Nodes default]",
    "[Nodes]\nUnhealthyTaints=a\n[StuckPods]\n[nodes default]\nUnhealthyTaints=b": ":5: UnhealthyTaints is given twice",
    "[StuckPods]\nPodExcludeSelector=a\n[StuckPods]\nPodExcludeSelector=b": ":4: PodExcludeSelector is given twice",
    "[CrashLoop]\n[CrashLoop Default]": ":2: [CrashLoop Default] differs only in case from [CrashLoop default] at ",
    "[Cluster a]\nKubeconfig=a\n[Cluster A]\nDryRun=yes": ":3: [Cluster A] differs only in case from [Cluster a]",
    "[CrashLoop]\nExcludeWorkloadSelector=app=web,app=db": '="app=web,app=db" can match nothing',
    "[StuckPods]\nNamespaceIncludeRegex=^kube-system$": ":2: [StuckPods default] can match nothing",
    "[StuckPods]\nNamespaceIncludeSelector=a\nNamespaceExcludeSelector=a": ":2: [StuckPods default] can match nothing",
    "[Cluster a]\nMaxHealthy=1": ":2: [Cluster] has no key MaxHealthy; reapd.conf(5) lists",
    "\n[Cluster a]": ":2: [Cluster a] has no kubeconfig",
    "[Nodes]\n# caf\xe9".encode("latin-1"): ":2: this is not UTF-8",
    "[Nodes]\n".encode("utf-16-le"): ":1: there is a NUL byte",
}


def test_a_fault_is_named_with_its_file_and_line(write, tmp_path):
    printed = {text: refusal(write("reapd.conf", text)) for text in FAULTS}

    assert {text: error for text, error in printed.items() if FAULTS[text] not in error} == {}
    assert all(f"{tmp_path}/reapd.conf:" in error for error in printed.values())


def test_a_drop_in_or_a_kubeconfig_cannot_differ_only_in_case_either(write):
    write("clusters/prod")
    main = write("reapd.conf", "[CrashLoop default]\n")

    for header in ("CrashLoop Default", "Cluster Prod"):
        drop_in = write("reapd.conf.d/50.conf", f"\n[{header}]\nDryRun=yes\n")
        assert all(words in refusal(main) for words in (f"{drop_in}:2", "differs only in case"))


def test_a_selector_is_refused_only_if_nothing_can_match_it(write):
    never = "a=x,a!=x; a,!a; a=x,!a; a in (x,y),a in (z); a in (x,y),a!=x,a!=y; a>5,a<6; a=x,a>1; a<0; !a,a>1; b,a=x,a="
    some = "a=x,b=y; a=x,a==x; a!=x,a!=y; !a,a!=x; a in (x,y),a!=x; a>5,a<7; a=7,a>1; a,a notin (x); a<1; a="

    for selector in never.split("; "):
        assert "can match nothing" in refusal(write("reapd.conf", f"[Nodes]\nNodeLabelSelector={selector}")), selector
    for selector in some.split("; "):
        settings = probe("describe", write("reapd.conf", f"[Nodes]\nNodeLabelSelector={selector}"))
        assert settings["Nodes default.NodeLabelSelector"] == selector


def test_a_hint_names_a_slip_of_the_fingers_and_nothing_that_does_something_else(write):
    def hint(section, line):
        return refusal(write("reapd.conf", f"[{section}]\n{line}")).partition("did you mean ")[2].partition("?")[0]

    others = {
        "CrashLoop": "WorkloadSelector IncludeWorkloadSelector IncludeNamespaces Namespaces NamespaceExcludeSelector "
        "MaxFailing AnyReplicasFailing NoDryRun Disallow Disabled Threshold",
        "StuckPods": "PodSelector PodIncludeSelector NamespaceRegex ExcludeOwnerKinds Grace",
        "Nodes": "NodeMaxAge HealthyTaints NodeExcludeSelector DisableFinalizerCleanup Finalizers Labels",
    }
    wrong = {key: hint(section, f"{key}=x") for section, keys in others.items() for key in keys.split()}
    wrong.update({value: hint("Nodes", f"Reap={value}") for value in ("ready", "reachable", "untainted", "not-empty")})
    assert {typed: hinted for typed, hinted in wrong.items() if hinted} == {}

    slips = {"ExludeNamespaces": "ExcludeNamespaces", "RestartTreshhold": "RestartThreshold", "Target": "Targets"}
    assert {typed: hint("CrashLoop", f"{typed}=x") for typed in slips} == slips


LENIENT = "[CrashLoop batch]\nNamespaceSelector=team=batch\nRestartThreshold=50\n"
OVERLAPS = {
    LENIENT: ["CrashLoop batch"],
    LENIENT + "DryRun=no\n[CrashLoop]\nDryRun=no\n": ["CrashLoop batch"],
    "[CrashLoop careful]\nNamespaceSelector=team\n[CrashLoop]\nDryRun=no\n": ["CrashLoop careful"],
    "[CrashLoop lifts]\nAllow=critical\n": ["CrashLoop lifts"],
    "[StuckPods a-slow]\nExtraGrace=1h\nNamespaceIncludeRegex=^db$\nOwnerKinds=Job\n": ["StuckPods a-slow"],
    "[Nodes gpu]\nNodeLabelSelector=gpu\nDeletionTimeout=1d\nClusters=prod\n": ["Nodes gpu"],
    LENIENT.replace("batch\nR", "batch,env=prod\nR") + "[CrashLoop]\nNamespaceSelector=env=prod\n": ["CrashLoop batch"],
    "[Nodes x]\nNodeLabelSelector=c,b,a\nDeletionTimeout=1d\n[Nodes]\nNodeLabelSelector=a,c\n": ["Nodes x"],
    "": [],
    LENIENT + "DryRun=no\n": [],
    LENIENT + "DurationThreshold=1m\n": [],
    LENIENT + "WatchTerminationReasons=OOMKilled\n": [],
    LENIENT + "[CrashLoop]\nEnabled=no\n": [],
    LENIENT + "[CrashLoop]\nClusters=prod\n": [],
    LENIENT + "[CrashLoop]\nNamespaceSelector=team!=batch\n": [],
    LENIENT + "[CrashLoop]\nExcludeNamespaces=batch\n": [],
    LENIENT.replace("team=batch", "kubernetes.io/metadata.name=argocd"): [],
    "[CrashLoop a]\nNamespaceSelector=team\nAllow=critical\n": [],
    "[StuckPods slow]\nExtraGrace=1h\nOwnerKinds=StatefulSet\n": [],
    "[Nodes gpu]\nNodeLabelSelector=gpu\nDeletionTimeout=1d\n[Nodes]\nProtectionLabels=gpu=yes\n": [],
}


def test_a_section_that_a_stricter_one_always_beats_is_warned_of(write):
    main = write("reapd.conf", (ROOT / "etc/reapd.conf").read_text())
    write("clusters/prod")

    def warned(text):
        write("reapd.conf.d/50.conf", text)
        done = subprocess.run([REAPD, "--check-config", "--config", main], capture_output=True, text=True, check=True)
        return re.findall(r"50.conf:1: \[(.*?)\] can never decide where \[\w+ default\]", done.stderr)

    assert {text: warned(text) for text in OVERLAPS} == OVERLAPS


def test_a_key_may_stand_twice_where_nothing_is_lost(write):
    write("reapd.conf.d/50.conf", "[Nodes]\nDeletionTimeout=2h\n")
    text = "[Nodes]\nDeletionTimeout=1h\nDryRun=no\nUnhealthyTaints=\nUnhealthyTaints=a\n[Nodes]\nDryRun=false\n"

    settings = probe("describe", write("reapd.conf", text))

    keys = ("DeletionTimeout", "DryRun", "UnhealthyTaints")
    assert [settings[f"Nodes default.{key}"] for key in keys] == ["2h", "no", "a"]


def test_a_section_appended_to_a_file_changes_a_value_with_a_warning(write):
    main = write("reapd.conf", "[Nodes]\nDryRun=yes\n[Nodes]\nDryRun=no\n")

    checked = subprocess.run([REAPD, "--check-config", "--config", main], capture_output=True, text=True, check=True)

    assert ":4: DryRun is given twice in [Nodes default], here and on line 2, which has no effect" in checked.stderr
    assert probe("describe", main)["Nodes default.DryRun"] == "no"
