"""Many nodes that are Ready, and sick at once."""

from support import wait_until
from support.repair import machine, repairing, report, sick


def test_a_running_daemon_keeps_count_of_the_sick_nodes(cluster, reapd, reapctl, agent):
    first, second = sick(cluster, "metal-1"), machine(cluster, "metal-2")
    machine(cluster, "metal-3")
    reapctl.run("pause", first)
    reapd.start(repairing(), agent.section())
    reapctl.wait_verdict(first, "withheld", "paused")

    report(second, "KernelDeadlock=True")
    assert "2 of 3 nodes are down, sick" in reapctl.wait_verdict(first, "withheld", "mass-failure")["message"]
    reapctl.run("resume", first)
    assert reapctl.explain(first)["guard"] == "mass-failure"
    assert cluster.written() == []

    report(second, "KernelDeadlock=False")
    wait_until(lambda: reapctl.history(first, action="cordon", result="done"))
