"""For tools/test --twin. Each process keeps one pair of control planes, and plays seeds on it until none is left."""

import argparse
import contextlib
import multiprocessing
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from support.api import ApiError
from support.paths import BUILD
from twin import stories
from twin.checks import HARMS, MISSED
from twin.side import Plane
from twin.storm import Overloaded, Storm

BROKEN = "not played"
TRIES = 3


@dataclass
class Outcome:
    seed: int
    findings: dict
    counts: Counter = field(default_factory=Counter)
    evidence: Optional[str] = None
    seconds: float = 0


def keep_evidence(storm):
    kept = Path(tempfile.mkdtemp(prefix=f"reapd-twin-{storm.seed}-"))
    shutil.copy(storm.reapd.log_file, kept / "reapd.log")
    (kept / "history").write_text(storm.reapd.ctl.run("history", "--limit", "10000", status=None).stdout)
    return str(kept)


def count_records(storm):
    """Only to show what the storm put to reapd."""
    records = storm.reapd.ctl.history("--limit", "10000")
    done = [each["action"] for each in records if each["result"] == "done"]
    counts = Counter(
        f"done: {action}"
        for action in done
        if action in ("scale-down", "force-delete", "delete-node", "fence", "reboot")
    )
    return counts + Counter(f"withheld: {each['guard']}" for each in records if each["result"] == "withheld")


def play(planes, seed):
    began = time.monotonic()
    for plane in planes:
        plane.wipe()
    with contextlib.closing(Storm(planes, seed, BUILD.parent / "etc/reapd.conf")) as storm:
        findings = storm.checks.findings
        try:
            storm.play(stories.draw(random.Random(f"{seed} stories")))
        except (AssertionError, ApiError) as error:
            findings[BROKEN, "storm"] = str(error)
        counts = storm.checks.counts + count_records(storm)
        return Outcome(seed, findings, counts, keep_evidence(storm) if findings else None, time.monotonic() - began)


def play_until_valid(planes, seed):
    for attempt in range(TRIES):
        try:
            outcome = play(planes, seed)
            outcome.counts["storms begun again on an overloaded host"] += attempt
            return outcome
        except Overloaded as error:
            print(f"seed {seed}: this host is overloaded: {error}", flush=True)
    return Outcome(seed, {(BROKEN, "storm"): f"this host was overloaded {TRIES} times. Try fewer --pairs"})


def work(seeds, outcomes, start_up):
    try:
        with contextlib.ExitStack() as stack:
            # One pair at a time, so that the storms' busiest seconds do not coincide.
            with start_up, ThreadPoolExecutor() as pool:
                starting = [pool.submit(Plane) for _ in range(2)]
            planes = [stack.enter_context(contextlib.closing(each.result())) for each in starting]
            for seed in iter(seeds.get, None):
                outcomes.put(play_until_valid(planes, seed))
    except Exception:
        traceback.print_exc()
    finally:
        outcomes.put(None)


def play_all(seeds, pairs):
    """Yields each outcome as it comes."""
    waiting, outcomes = multiprocessing.Queue(), multiprocessing.Queue()
    for seed in [*seeds, *[None] * pairs]:
        waiting.put(seed)
    start_up = multiprocessing.Lock()
    workers = [multiprocessing.Process(target=work, args=(waiting, outcomes, start_up)) for _ in range(pairs)]
    for worker in workers:
        worker.start()
    for _ in workers:
        yield from iter(outcomes.get, None)
    for worker in workers:
        worker.join()


def show(outcome):
    print(f"seed {outcome.seed}: {'FAILED' if outcome.findings else 'ok'}, in {outcome.seconds:.0f} s")
    for (check, subject), sentence in sorted(outcome.findings.items()):
        print(f"    {check}: {subject}: {sentence}".replace("\n", "\n        "))
    if outcome.evidence:
        print(f"    reapd's log and history are in {outcome.evidence}")
    sys.stdout.flush()


def summarise(outcomes):
    for check in (*HARMS, MISSED, BROKEN):
        found = [sum(name == check for name, _ in each.findings) for each in outcomes]
        print(f"{sum(found):6}  {check}" + (f", in {sum(map(bool, found))} of the seeds" if any(found) else ""))
    for what, count in sorted(sum((each.counts for each in outcomes), Counter()).items()):
        print(f"{count:6}  {what}")


def seed_range(text):
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match or not (seeds := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor a range such as 1-50")
    return seeds


def main():
    parser = argparse.ArgumentParser(prog="tools/test --twin [--commit COMMIT]")
    parser.add_argument("seeds", nargs="*", type=seed_range, default=[range(4, 7)], help="as in 7 or 1-50")
    parser.add_argument("--pairs", type=int, choices=range(1, 17), default=4, metavar="N", help="played side by side")
    arguments = parser.parse_args()
    seeds = sorted({seed for each in arguments.seeds for seed in each})

    began, outcomes = time.monotonic(), []
    for outcome in play_all(seeds, min(arguments.pairs, len(seeds))):
        show(outcome)
        outcomes.append(outcome)
    passed = sum(not each.findings for each in outcomes)
    print(f"\n{passed} of {len(seeds)} seeds passed, in {time.monotonic() - began:.0f} s")
    summarise(outcomes)
    return 0 if passed == len(seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
