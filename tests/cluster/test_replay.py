"""reapctl replay, on recordings that the tests write. None of this needs a cluster."""

import gzip
import json
import uuid
from datetime import datetime, timezone

import pytest

from support import ini
from support.paths import ROOT
from support.timing import parse_time

START = 1767225600


def stamp(second):
    return datetime.fromtimestamp(START + second, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def event(second, body, type="ADDED"):
    return json.dumps({"at": START + second, "type": type, "object": body}) + "\n"


def metadata(name, **more):
    return {"name": name, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), "creationTimestamp": stamp(-86400), **more}


def namespace(name="shop"):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(name)}


def node(name, ready="True", since=-3600):
    status = {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": stamp(since)}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata(name), "status": status}


def stuck_pod(name, deleted, namespace="shop"):
    owner = {"kind": "ReplicaSet", "name": "api", "uid": metadata("api")["uid"], "controller": True}
    meta = metadata(name, namespace=namespace, deletionTimestamp=stamp(deleted), ownerReferences=[owner])
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": {"nodeName": "metal-1"}}


def bookmark(second, complete, cluster="prod", **more):
    return event(second, {"kind": "Recording", "metadata": {"name": cluster}, "complete": complete, **more}, "BOOKMARK")


OPENING = event(0, namespace()) + event(0, node("metal-1"))
DAY = OPENING + event(100, stuck_pod("api-1", deleted=130)) + event(86400, namespace(), "MODIFIED")


@pytest.fixture
def site(make_reapd):
    return make_reapd()


@pytest.fixture
def tape(tmp_path):
    def write(content, name="day.jsonl"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def actions(site, *arguments):
    """What would have been done, and in which second of the recording, oldest first."""
    records = [each for each in reversed(site.ctl.json("replay", *arguments)) if each["action"] != "failing"]
    return [(each["action"], each["name"], parse_time(each["time"]) - START) for each in records]


def test_each_configuration_gets_its_own_times_and_nothing_is_kept(site, tape):
    site.state.rmdir()
    day = tape(DAY)
    assert actions(site, day) == [("force-delete", "api-1", 190)]
    [record] = site.ctl.json("replay", day)
    assert (record["result"], record["namespace"], record["policy"]) == ("dry-run", "shop", "default")

    site.configure(ini.stuck_pods(ExtraGrace="10h"))
    assert actions(site, day) == [("force-delete", "api-1", 130 + 36000)]
    table = site.ctl.run("replay", day, env={"TZ": "UTC"}).stdout
    assert all(word in table for word in ("ACTION", "shop/pod/api-1", "force-delete", "dry-run", "10:02"))
    assert not site.state.exists()


def test_an_unreachable_node_would_be_fenced(site, tape):
    nodes = [node("dead", "Unknown", since=0), node("complaining", "False", since=0)]
    site.configure(
        ini.cluster(Kubeconfig="unused", MaxUnhealthy=2),
        ini.nodes(FenceAfter="5m", Reap=""),
        "[Fence *]\nAgent=fence_none",
    )
    day = tape("".join(event(0, each) for each in nodes))
    assert actions(site, day, "--cluster", "prod", "--for", "1h") == [("fence", "dead", 300)]


def test_a_pod_that_goes_in_time_is_left_alone(site, tape):
    pod = stuck_pod("api-1", deleted=130)
    day = tape(OPENING + event(100, pod) + event(189, pod, "DELETED"))
    assert actions(site, day, "--for", "1h") == []


def test_what_a_live_reapd_removed_is_found_although_the_recorders_clock_lags(site, tape):
    site.configure(ini.cluster(Kubeconfig="unused", MaxUnhealthy=1), ini.all_rules())
    pod, dead = stuck_pod("api-1", deleted=130), node("dead", "Unknown", since=0)
    before = OPENING + event(0, node("metal-2")) + event(0, dead) + event(100, pod)
    day = tape(before + event(189.25, pod, "DELETED") + event(899.25, dead, "DELETED"))
    assert [each[:2] for each in actions(site, day)] == [("force-delete", "api-1"), ("delete-node", "dead")]
    assert "evidence" not in site.ctl.run("replay", day).stderr

    site.configure(ini.stuck_pods(ExtraGrace="1h"), ini.nodes(DeletionTimeout="1h"))
    done = site.ctl.run("replay", day, "--json", "--for", "1d")
    assert [each["action"] for each in json.loads(done.stdout)] == [
        "failing"
    ] and "removed or fenced 2 of" in done.stderr


def test_time_can_stop_before_or_after_the_last_event(site, tape):
    short = tape(OPENING + event(100, stuck_pod("api-1", deleted=130)), "short.jsonl")
    due = [("force-delete", "api-1", 190)]
    assert actions(site, short) == actions(site, short, "--for", "189s") == []
    assert actions(site, short, "--for", "190s") == actions(site, short, "--until", stamp(200)) == due
    assert actions(site, tape(DAY), "--until", stamp(150)) == []
    assert "begins only at" in site.ctl.run("replay", short, "--until", stamp(-5), status=1).stderr
    site.ctl.run("replay", short, "--until", stamp(5), "--for", "1h", status=2)
    site.ctl.run("replay", short, "--for", "soon", status=2)


def test_nothing_is_judged_while_the_cluster_could_not_be_read(site, tape):
    stays, goes = stuck_pod("stays", deleted=130), stuck_pod("goes", deleted=130)
    before = bookmark(0, False) + OPENING + event(0, stays) + event(0, goes) + bookmark(1, True)
    outage = bookmark(150, False) + event(500, goes, "DELETED") + bookmark(600, True)
    assert actions(site, tape(before + outage + bookmark(900, True))) == [("force-delete", "stays", 600)]


def test_guards_apply_and_the_first_list_is_judged_as_a_whole(site, tape):
    nodes = [event(number / 1000, node(f"metal-{number}", "Unknown")) for number in range(4)]
    records = site.ctl.json("replay", tape("".join(nodes)), "--for", "1h", "--action", "delete-node")
    assert [(each["result"], each["guard"]) for each in records] == [("withheld", "mass-failure")] * 4


def test_the_missing_kinds_are_named_alike_whichever_was_refused_first(site, tape):
    refusals = bookmark(0, False, lacks=["persistentvolumes"]) + bookmark(0, True, lacks=["nodes", "persistentvolumes"])
    assert "lacks nodes, persistentvolumes, which" in site.ctl.run("replay", tape(refusals + DAY)).stderr


def test_it_says_that_policy_objects_are_left_out(site, tape):
    policy = event(86400, {"kind": "CrashLoopPolicy", "metadata": metadata("default")})
    assert "CrashLoopPolicy" not in site.ctl.run("replay", tape(DAY)).stderr
    assert "are not replayed" in site.ctl.run("replay", tape(DAY + policy)).stderr

    site.configure(ini.cluster(Kubeconfig="none", CrashLoopPolicies="yes"), ini.stuck_pods())
    assert "are not replayed" in site.ctl.run("replay", tape(DAY)).stderr


def test_the_settings_are_those_of_the_cluster_that_the_recording_names(site, tape):
    pods = event(1, stuck_pod("in-shop", 0)) + event(1, stuck_pod("in-lab", 0, "lab"))
    day = tape(bookmark(0, True, "edge") + OPENING + event(0, namespace("lab")) + pods + bookmark(100, True, "edge"))
    clusters = ini.cluster("edge", Kubeconfig="none", Namespaces="lab") + ini.cluster("prod", Kubeconfig="none")
    site.configure(clusters, ini.stuck_pods(Clusters="edge"))
    assert actions(site, day) == [("force-delete", "in-lab", 60)]
    assert "no rule" in site.ctl.run("replay", day, "--cluster", "prod").stderr

    site.configure(clusters, ini.stuck_pods())
    assert len(actions(site, day, "--cluster", "prod")) == 2
    assert actions(site, day, "--cluster", "prod", "-n", "shop") == [("force-delete", "in-shop", 60)]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(gzip.compress(DAY.encode()), id="gzipped under any name"),
        pytest.param("\ufeff" + DAY.replace("\n", "\r\n\r\n"), id="from a Windows editor"),
        pytest.param(DAY.rstrip(), id="without the last newline"),
        pytest.param(event(0, {"kind": "Service"}) + event(0, {"kind": "Pod"}, "BOOKMARK") + DAY, id="other kinds"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(site, tape, saved):
    assert actions(site, tape(saved)) == [("force-delete", "api-1", 190)]


def test_a_recording_that_was_cut_off_is_replayed_with_a_warning(site, tape):
    whole = DAY + event(86401, node("metal-2"))
    for cut in (whole[:-40], gzip.compress(whole.encode(), compresslevel=0)[:-40]):
        done = site.ctl.run("replay", tape(cut), "--json")
        assert "day.jsonl:5: the last line is cut off" in done.stderr
        assert [record["name"] for record in json.loads(done.stdout)] == ["api-1"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"at": 1767225601, "ty\n', "JSON"),
        ("[]\n", "not a JSON object"),
        ('{"at": "noon", "type": "ADDED", "object": {}}\n', '"at" must be a time'),
        ('{"at": 1e300, "type": "ADDED", "object": {}}\n', '"at" must be a time'),
        (event(1, namespace(), "CHANGED"), '"type" must be'),
        (event(1, None), '"object" is missing'),
        (event(1, {}), "no kind"),
        (event(1, {"kind": "Pod", "metadata": {"name": "x"}}), "uid"),
    ],
)
def test_a_bad_line_is_an_error_that_names_it(site, tape, line, cause):
    done = site.ctl.run("replay", tape(OPENING + line + DAY), status=1)
    assert "day.jsonl:3: " in done.stderr and cause in done.stderr
    assert done.stdout == ""


def test_what_is_no_recording_is_refused(site, tape, tmp_path):
    spoilt = bytearray(gzip.compress(DAY.encode()))
    spoilt[-6] ^= 1
    assert "corrupt" in site.ctl.run("replay", tape(bytes(spoilt)), status=1).stderr
    assert "holds no events" in site.ctl.run("replay", tape(""), status=1).stderr
    assert "day.jsonl:1: " in site.ctl.run("replay", tape("hello"), status=1).stderr
    assert "No such file" in site.ctl.run("replay", tmp_path / "absent", status=1).stderr
    assert "Is a directory" in site.ctl.run("replay", tmp_path, status=1).stderr
    site.configure("[StuckPods x]\nExtraGrace=soon\n")
    site.ctl.run("replay", tape(DAY), status=78)


def test_plain_watch_events_of_a_real_kubelet_are_a_recording(site):
    """In these 75 seconds nothing has failed yet, but some containers take long to be created."""
    zoo = ROOT / "tests" / "data" / "zoo.jsonl.gz"
    site.configure(ini.crash_loop(WatchReasons="ContainerCreating", DurationThreshold="15s"))
    stopped = site.ctl.json("replay", zoo, "--action", "scale-down")
    assert sorted(each["name"] for each in stopped) == ["crash", "crash-late", "crash-probed", "recovers"]
    story = site.ctl.json("replay", zoo, "deploy/crash-late")
    assert [each["action"] for each in story] == ["scale-down", "failing"]
