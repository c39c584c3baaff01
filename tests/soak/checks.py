"""What must hold at the end of a soak. Each check returns what it measured, and a list of problems."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from support import parse_time

MEMORY_ALLOWANCE_KIB = 256
DESCRIPTOR_ALLOWANCE = 2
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
}
POWER = {"fence": "off", "power-on": "on"}
NOT_ACTIONS = {"failing", "recovered", "changed", "released", "configure"}


@dataclass
class Sample:
    memory: int  # KiB; mapped files come and go with the page cache, so they are left out
    descriptors: int

    @classmethod
    def of(cls, pid):
        sizes = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        return cls(sum(map(int, sizes)), len(os.listdir(f"/proc/{pid}/fd")))


def _unmatched(left, right, words):
    return [f"{words}: {each}" for each in (Counter(left) - Counter(right)).elements()]


def _repeated_fences(history):
    """Their IDs. After a taint has failed, the fence is due again, and finds the machine off."""
    untainted, repeated = set(), set()
    for record in sorted(history, key=lambda record: record["id"]):
        step, node = (record["action"], record["result"]), record["name"]
        if step == ("taint", "failed"):
            untainted.add(node)
        elif step == ("fence", "done") and node in untainted and "it was off already" in record["message"]:
            untainted.remove(node)
            repeated.add(record["id"])
    return repeated


def _is_done(record):
    """A story removes its objects only after the write that it waits for, but may do so before reapd has read them."""
    return record["result"] == "done" or "nothing shows whether the write landed" in record["message"]


def _done(history):
    repeated = _repeated_fences(history)
    return [
        record
        for record in history
        if _is_done(record) and record["action"] not in NOT_ACTIONS and record["id"] not in repeated
    ]


def _write_of(record):
    """As the audit log has it."""
    verb = "create" if (record["action"], record["kind"]) == ("restore", "Node") else VERBS[record["action"]]
    return f"{verb} {record['kind'].lower()}s {'/'.join(filter(None, (record['namespace'], record['name'])))}"


def _only_annotates(write):
    """Setting a workload's annotations right has no record."""
    return write.verb == "patch" and write.resource != "nodes" and "spec" not in (write.body or {})


def audit_log_matches_history(history, writes, server_deaths):
    writes = [write for write in writes if not _only_annotates(write)]
    landed = [str(write) for write in writes if write.code < 300]
    records = [record for record in _done(history) if record["action"] in VERBS]
    recorded = list(map(_write_of, records))
    excused = [
        _write_of(record)
        for record in records
        if any(abs(parse_time(record["time"]) - death) <= UNLOGGED_SECONDS for death in server_deaths)
    ]
    # The server says 504 of a write whose sender died, whether or not it went on to land.
    abandoned = (Counter(recorded) - Counter(landed)) & Counter(str(write) for write in writes if write.code == 504)
    landed += abandoned.elements()
    unlogged = Counter(recorded) - Counter(landed)
    return (
        f"{len(landed)} writes, {len(records)} records, {sum((unlogged & Counter(excused)).values())} unlogged as "
        f"the server died, {sum(abandoned.values())} logged as 504; {len(writes) - len(landed)} more were refused",
        _unmatched(landed, recorded, "a write without a record")
        + _unmatched(unlogged, excused, "a record without a write")
        + [f"never settled: record {record['id']}" for record in history if record["result"] == "unknown"],
    )


def power_matches_history(history, agent_calls):
    """An agent's run may be repeated after a kill, which changes nothing."""
    switched = {tuple(call.split()) for call in agent_calls if not call.endswith(" status")}
    recorded = [(record["name"], POWER[record["action"]]) for record in _done(history) if record["action"] in POWER]
    return (
        f"{len(switched)} switches, {len(recorded)} records, {len(_repeated_fences(history))} fences repeated",
        _unmatched(switched, recorded, "a switch without a record")
        + _unmatched(recorded, switched, "a record without a switch"),
    )


def history_matches_stories(history, expected):
    done = [(record["action"], record["name"]) for record in _done(history)]
    counts = Counter(action for action, _ in done)
    return (
        ", ".join(f"{count} {action}" for action, count in counts.most_common()),
        _unmatched(expected, done, "not done")
        + _unmatched(done, expected, "done without cause")
        + [f"never provoked: {action}" for action in (*VERBS, *POWER) if action not in counts],
    )


def bystanders_are_untouched(bystanders, writes):
    names = {each.name for each in bystanders}
    return (
        f"{len(names)} objects",
        [f"sent: {write}" for write in writes if write.name in names]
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


def memory_stays_flat(samples):
    return _stays_flat([sample.memory for sample in samples], median, MEMORY_ALLOWANCE_KIB, "KiB")


def descriptors_stay_flat(samples):
    """The fewest that were open, since connections come and go."""
    return _stays_flat([sample.descriptors for sample in samples], min, DESCRIPTOR_ALLOWANCE, "descriptors")
