"""Text in any script survives the way through reapd."""

from support import ini, wait_until

TEXT = "Zürich 7, 東京 😀"


def test_a_node_gets_back_its_labels_and_taints_beside_such_an_annotation(cluster, reapd, reapctl):
    cluster.bystanders()
    node = cluster.node("metal-7", labels={"rack": "4"}, annotations={"example.com/site": TEXT})
    node.taint("dedicated", "db").unreachable()
    reapd.once(ini.nodes())
    assert not node.exists()

    reapctl.run("restore", "node/metal-7")

    node = cluster.find_node("metal-7")
    assert (node.labels()["rack"], node.annotations()["example.com/site"]) == ("4", TEXT)
    assert "dedicated=db:NoSchedule" in node.taints()


def test_a_pause_with_such_a_reason_holds_and_outlives_a_restart(cluster, reapd, reapctl):
    reapd.start()
    assert TEXT in reapctl.json("pause", "--reason", TEXT)["message"]

    reapd.restart()

    assert [pause["reason"] for pause in reapctl.json("status")["pauses"]] == [TEXT]
    reapctl.wait_verdict(cluster.stuck_pod("shop/api"), "withheld", "paused")


def test_a_workload_with_such_an_annotation_is_stopped_and_restored(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web", replicas=2, annotations={"example.com/site": TEXT}).crash_loop()
    reapd.start()
    [record] = wait_until(lambda: reapctl.history(action="scale-down", result="done"))
    reapctl.run("pause")

    reapctl.run("restore", record["id"])

    assert (web.replicas(), web.annotations()["example.com/site"]) == (2, TEXT)
