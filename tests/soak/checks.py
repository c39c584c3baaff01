"""What must hold at the end of a soak. Each check returns what it measured, and a list of problems."""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from soak.stage import COMMANDED, REPAIRED
from support import parse_time
from support.prometheus import Scrape

MEMORY_ALLOWANCE_KIB = 256
# In a shorter soak the database is still growing into SQLite's page cache.
MEMORY_MINUTES = 20
DESCRIPTOR_ALLOWANCE = 2
NOTICE_ALLOWANCE = 20
# The server logs a request after it has carried it out, so one that is killed can leave a write out.
UNLOGGED_SECONDS = 2

VERBS = {
    "scale-down": "patch",
    "suspend": "patch",
    "force-delete": "delete",
    "delete-node": "delete",
    "remove-finalizers": "patch",
    "taint": "patch",
    "untaint": "patch",
    "restore": "patch",
    "retry": "patch",
    "retry-failed": "patch",
    "release": "patch",
    "cordon": "patch",
    "uncordon": "patch",
    "quarantine": "patch",
}
POWER = {"fence": "off", "reboot": "off", "power-on": "on"}
# A repair notes each switch of power, and each RebootCommand, in the Node's annotation. By the step that it writes:
MARKS = {"fencing": "fence", "power-cycling": "reboot", "rebooting": "reboot", "booting": "power-on"}
NOT_ACTIONS = {"failing", "recovered", "changed", "released", "configure"}


@dataclass
class Sample:
    memory: int  # KiB; mapped files come and go with the page cache, so they are left out
    descriptors: int
    notices: int  # that wait for delivery

    @classmethod
    def of(cls, reapd):
        pid, notices = reapd.process.pid, Scrape(reapd).value("reapd_notices_queued", notify="default")
        sizes = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        return cls(sum(map(int, sizes)), len(os.listdir(f"/proc/{pid}/fd")), int(notices))


def _unmatched(left, right, words):
    return [f"{words}: {each}" for each in (Counter(left) - Counter(right)).elements()]


def _repeated_switches(history):
    """Their IDs. If the write after a switch of power fails, the switch is due again, and finds nothing to do."""
    unfinished, repeated = set(), set()
    for record in sorted(history, key=lambda record: record["id"]):
        step, node = (record["action"], record["result"]), record["name"]
        power = {("fence", "done"): "off", ("power-on", "done"): "on"}.get(step)
        if (power, node) in unfinished and f"it was {power} already" in record["message"]:
            unfinished.remove((power, node))
            repeated.add(record["id"])
        if step == ("taint", "failed"):
            unfinished.add(("off", node))
        elif power == "on" and "has yet to note that in the cluster" in record["message"]:
            unfinished.add(("on", node))
    return repeated


def _is_done(record):
    """A story removes its objects only after the write that it waits for, but may do so before reapd has read them."""
    return record["result"] == "done" or "nothing shows whether the write landed" in record["message"]


def _is_interrupted_drain(record):
    """reapd died or an eviction's answer was lost, so the record cannot name every pod that was evicted."""
    words = {"unknown": ("was interrupted", "cannot evict pod"), "done": ("It waits for",)}.get(record["result"], ())
    return record["action"] == "drain" and any(each in record["message"] for each in words)


def _unknown_switches(history):
    """A switch stays unknown if the next process may not repeat it at once. Each comes with what was done after it."""
    done = [each for each in history if each["result"] == "done" and each["action"] not in NOT_ACTIONS]
    return {
        record["id"]: {each["action"] for each in done if each["name"] == record["name"] and each["id"] > record["id"]}
        for record in history
        if record["action"] in POWER and record["result"] == "unknown"
    }


def unsettled(history):
    later = _unknown_switches(history)
    unknown = [each for each in history if each["result"] == "unknown"]
    return [each for each in unknown if not (_is_interrupted_drain(each) or later.get(each["id"]))]


def _done(history):
    repeated, later = _repeated_switches(history), _unknown_switches(history)

    def worked(record):
        """An unknown switch has, if the story went on without another try."""
        after = later.get(record["id"])
        return _is_done(record) or (after and record["action"] not in after)

    return [
        record
        for record in history
        if worked(record) and record["action"] not in NOT_ACTIONS and record["id"] not in repeated
    ]


def _writes_of(record):
    """As _name_of() has them."""
    action, name = record["action"], "/".join(filter(None, (record["namespace"], record["name"])))
    if action == "drain":
        return [f"create pods/eviction {pod}" for pod in record["message"].split(". It waits for")[0].split(", ")]
    if action in POWER:
        return [f"mark {action} {name}"] if record["policy"] in (REPAIRED, COMMANDED) else []
    if action not in VERBS:
        return []
    registers = (action, record["kind"]) == ("restore", "Node") and "repair" not in record["message"]
    return [f"{'create' if registers else VERBS[action]} {record['kind'].lower()}s {name}"]


def _annotations(write):
    return (write.body or {}).get("metadata", {}).get("annotations") or {}


def _name_of(write):
    step = json.loads(_annotations(write).get("reapd/repair") or "{}").get("step")
    return f"mark {MARKS[step]} {write.name}" if step in MARKS and "spec" not in write.body else str(write)


def _only_annotates(write):
    """Setting a workload's annotations right has no record."""
    on_workload = write.verb == "patch" and write.resource != "nodes"
    return on_workload and "spec" not in (write.body or {}) and not _annotations(write).get("reapd/released-at")


def audit_log_matches_history(history, writes, server_deaths):
    writes = [write for write in writes if not _only_annotates(write)]
    landed = [_name_of(write) for write in writes if write.code < 300]
    records = _done(history)
    recorded = [write for record in records for write in _writes_of(record)]
    excused = [
        write
        for record in records
        for write in _writes_of(record)
        if any(abs(parse_time(record["time"]) - death) <= UNLOGGED_SECONDS for death in server_deaths)
    ]
    # The server says 504 of a write whose sender died, whether or not it went on to land.
    timed_out = Counter(_name_of(write) for write in writes if write.code == 504)
    abandoned = (Counter(recorded) - Counter(landed)) & timed_out
    landed += abandoned.elements()
    unlogged = Counter(recorded) - Counter(landed)
    # A pod's name begins with that of its node.
    interrupted = tuple(f"{record['name']}-" for record in history if _is_interrupted_drain(record))
    unnamed = [each for each in landed if "/eviction " in each and each.rsplit("/", 1)[1].startswith(interrupted)]
    # A fault can come between a repair's mark and its switch, which is then tried again.
    marked = [
        write
        for each in history
        if each["action"] in POWER and each["result"] in ("failed", "unknown")
        for write in _writes_of(each)
    ]
    return (
        f"{len(landed)} writes, {len(recorded)} recorded, {sum((unlogged & Counter(excused)).values())} unlogged as "
        f"the server died, {sum(abandoned.values())} logged as 504, {len(interrupted)} drains interrupted; "
        f"{len(writes) - len(landed)} more were refused",
        _unmatched(landed, recorded + unnamed + marked, "a write without a record")
        + _unmatched(unlogged, excused, "a record without a write")
        + [f"never settled: record {record['id']}" for record in unsettled(history)],
    )


def _switch_of(record):
    by_command = record["action"] == "reboot" and record["policy"] == COMMANDED
    return record["name"], "command" if by_command else POWER[record["action"]]


def power_matches_history(history, agent_calls, rebooted):
    """An agent's run or a command may be repeated after a kill, which changes nothing."""
    switched, last = [(name, "command") for name in rebooted], {}
    for name, action in (call.split() for call in agent_calls if not call.endswith(" status")):
        if last.get(name) != action:
            switched.append((name, action))
        last[name] = action
    done = [record for record in _done(history) if record["action"] in POWER]
    recorded = list(map(_switch_of, done))
    needed = [_switch_of(record) for record in done if "it was on already" not in record["message"]]
    return (
        f"{len(switched)} switches and commands, {len(recorded)} records, "
        f"{len(_repeated_switches(history))} switches repeated",
        _unmatched(switched, recorded, "a switch without a record")
        + _unmatched(needed, switched, "a record without a switch"),
    )


def history_matches_stories(history, expected):
    done = [(record["action"], record["name"]) for record in _done(history) if record["action"] != "drain"]
    # A fault can split a drain into several passes.
    passes = [record for record in history if record["action"] == "drain"]
    # One that was interrupted may have evicted nothing.
    interrupted = {("drain", record["name"]) for record in passes if _is_interrupted_drain(record)} & set(expected)
    done += {("drain", record["name"]) for record in passes if _is_done(record)} | interrupted
    counts = Counter(action for action, _ in done)
    return (
        ", ".join(f"{count} {action}" for action, count in counts.most_common()),
        _unmatched(expected, done, "not done")
        + _unmatched(done, expected, "done without cause")
        + [f"never provoked: {action}" for action in (*VERBS, *POWER, "drain") if action not in counts],
    )


def bystanders_are_untouched(bystanders, writes, agent_calls, rebooted):
    names = {each.name for each in bystanders}
    switched = [call.split()[0] for call in agent_calls if not call.endswith(" status")]
    return (
        f"{len(names)} objects",
        [f"sent: {write}" for write in writes if write.name in names]
        + [f"switched or rebooted: {name}" for name in switched + rebooted if name in names]
        + [f"gone: {each}" for each in bystanders if not each.exists()],
    )


def _stays_flat(values, summary, allowance, unit):
    """Compares the second quarter of a process's life with the last. Caches fill in the first."""
    size = len(values) // 4
    quarters = [round(summary(values[start : start + size])) for start in range(0, 4 * size, size)]
    growth = quarters[3] - quarters[1]
    return (
        f"{', '.join(map(str, quarters))} {unit} by quarter",
        [f"grew by {growth} {unit}; {allowance} are allowed"] if growth > allowance else [],
    )


def memory_stays_flat(samples, minutes):
    measured, problems = _stays_flat([sample.memory for sample in samples], median, MEMORY_ALLOWANCE_KIB, "KiB")
    if minutes < MEMORY_MINUTES:
        return f"{measured}, which only a soak of {MEMORY_MINUTES} minutes or more judges", []
    return measured, problems


def descriptors_stay_flat(samples):
    """The fewest that were open, since connections come and go."""
    return _stays_flat([sample.descriptors for sample in samples], min, DESCRIPTOR_ALLOWANCE, "descriptors")


def notices_keep_up(samples):
    """The fewest that waited, since they are gathered into messages."""
    return _stays_flat([sample.notices for sample in samples], min, NOTICE_ALLOWANCE, "notices")
