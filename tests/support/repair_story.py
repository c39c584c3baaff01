"""The steps of the fault sweeps for [Repair]. Each is one pass, and begins where the one before it ended.

An action of a repair may write twice, and a later pass may take it again. So a disturbed run is judged by the state
in which it leaves the nodes, and its recovery by whether the repairs then come to their end.
"""

from support import ago, ini
from support.fencing import tainted
from support.paths import REAPD
from support.repair import RebootCommand, boot, cordoned, machine, repair_of, repairing, sick
from support.scene import Snapshot
from support.story import OBSERVATIONS, Step, Story, steady


def step(name, *records, order=""):
    """RECORDS are those that it leaves, as "ACTION NODE"."""
    return Step(name, order, dict.fromkeys(tuple(record.split()) for record in records))


MAIN_LINE = (
    step("repair-begin", "fence hung", "taint hung", "cordon sick", "quarantine worn"),
    step("repair-drain", "power-on hung", "drain sick"),
    step("repair-reboot", "untaint hung", "reboot sick"),
    step("repair-power-on", "power-on sick"),
    step("repair-uncordon", "uncordon sick"),
)
# Each of these can happen in place of the step that it stands under.
BRANCHES = {
    "repair-drain": step("repair-undo", "restore hung", "power-on hung", order="restore node/hung"),
    "repair-reboot": step("repair-command", "untaint hung", "reboot sick"),
}
REPAIRS = (*MAIN_LINE, *BRANCHES.values())
MOST_PASSES = 12


class RepairStory(Story):
    def _set_up(self, events):
        self._scene = Snapshot(self.cluster)
        self._events = events
        self._reboot_command = RebootCommand(self._directory)
        self._hung = machine(self.cluster, "hung").unreachable()
        self._sick = sick(self.cluster, "sick")
        history = {"reapd/repairs": f"{ago('2h')} unreachable, {ago('1h')} unreachable"}
        self._worn = machine(self.cluster, "worn", annotations=history).unreachable()
        self._nodes = self._hung, self._sick, self._worn
        self.cluster.pod("shop/web", "ReplicaSet", node=self._sick).healthy()

    def _configure(self, command=None):
        self.reapd.configure(
            repairing(RebootCommand=command, DrainTimeout="1d", BootTimeout="1d"),
            ini.cluster(MaxUnhealthy="100%", MaxConcurrentActions=1, Events="yes" if self._events else "no"),
            ini.daemon(LogLevel="debug"),
            self._agent.section(),
        )

    def steps(self, wanted):
        left = set(wanted)
        for each in MAIN_LINE:
            start, branch = self._keep(f"before-{each.name}"), BRANCHES.get(each.name)
            if branch and branch.name in left:
                self._configure(self._reboot_command.setting if branch.name == "repair-command" else None)
                self._begin(branch)
                yield branch
                left.remove(branch.name)
                self._reset(start)
            if not left:
                return
            self._configure()
            self._begin(each)
            self._play_machines()
            ending = self._keep(f"after-{each.name}")
            if each.name in left:
                self._reset()
                yield each
                left.remove(each.name)
            self._reset(ending)

    def _reset(self, kept=None):
        super()._reset(kept)
        self._agent.file(self._sick, "reboots").unlink(missing_ok=True)

    def _play_machines(self):
        for node in (self._hung, self._sick):
            repair = repair_of(node)
            for pod in node.pods():
                if "deletionTimestamp" in pod.get()["metadata"]:
                    pod.delete(grace=0)
            killed_at_its_start = f"may have started to reboot node {node.name}: RebootCommand" in self.transcript[0]
            started = repair.get("step") == "booting" or self._reboot_command.arguments(node) or killed_at_its_start
            restored = node is self._hung and self.step.order and not repair and not self._agent.is_off(node)
            if restored or (started and repair.get("boot_id") == node.get()["status"]["nodeInfo"]["bootID"]):
                boot(node)

    def _state(self):
        objects = [(node.annotations(), node.taints(), cordoned(node)) for node in self._nodes]
        evicted = ["deletionTimestamp" in pod.get()["metadata"] for pod in self._sick.pods()]
        powers = [self._agent.is_off(node) for node in self._nodes]
        return steady([objects, evicted, powers, bool(self._reboot_command.arguments(self._sick))])

    def _new_records(self, *results):
        return [
            (each["action"], each["name"])
            for each in self._stored()
            if each["id"] > self._last_id and each["action"] not in OBSERVATIONS and each["result"] in results
        ]

    def _note_undisturbed(self):
        self._end_state = self._state()
        records = sorted(self._new_records("done", "unknown", "failed", "withheld"))
        assert records == sorted(self.step.effects), (self.step.name, records, self.transcript)

    def _check_nodes(self):
        for write in self.cluster.writes():
            assert write.code >= 400 or '"uid": "' in steady(write.body), f"a write without a condition: {write}"
        cut = {
            each["name"]
            for each in self._stored()
            if each["action"] in ("fence", "reboot") and each["result"] in ("done", "unknown")
        }
        for node in self._nodes:
            assert node.name in cut or not (self._agent.is_off(node) or tainted(node)), "a power-off has no record"
        assert not self._agent.calls(self._worn), "a node in quarantine was switched"
        assert "unknown-repair" not in [each["guard"] for each in self._stored()], "it does not know its own repair"

    def _check_run(self, done):
        self._check_nodes()
        touched = {effect.split()[-1].replace("shop/web", "sick") for effect in self._effects()}
        assert touched <= {name for _, name in self._new_records("done", "unknown", "failed")}, "a write has no record"
        assert {name for _, name in self._new_records("done")} <= touched, "a record has no write"
        if "its cluster cannot be read" in done.stdout:
            assert not self._agent.is_off(self._hung), "it claims to have powered the machine on"
        else:
            assert done.returncode or self._state() == self._end_state, "it claims success"

    def _is_finished(self):
        in_service = [not (repair_of(node) or tainted(node) or cordoned(node)) for node in (self._hung, self._sick)]
        return all(in_service) and repair_of(self._worn).get("step") == "quarantined"

    def recover(self):
        if self.step.order and "cannot read its power" in self.transcript[0]:
            self._run(self._command(), status=0)  # as an operator would
        for _ in range(MOST_PASSES):
            self._run([REAPD, "--once"], status=0)
            self._check_nodes()
            self._play_machines()
            if self._is_finished():
                break
        assert self._is_finished(), f"the repairs stand at {[repair_of(node) for node in self._nodes]}"
        assert not any(map(self._agent.is_off, self._nodes)) and cordoned(self._worn) and not self._sick.pods()
        assert [node.annotations()["reapd/repairs"].count(",") for node in self._nodes] == [0, 0, 1]
        still_open = [
            each for each in self._stored() if each["result"] == "unknown" and '"closed"' not in each["detail"]
        ]
        assert not still_open, "a record is still open"
