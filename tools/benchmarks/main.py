"""Runs the benchmarks. A benchmark is a module whose `run` yields figures."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bursts
import deadline
import failover
import growth
import history
import hung_clusters
import idle
import largest
import recovery
import server_cost
import start_up
import updates
import zone
from figures import Setting, table
from lab import Labs

# Those that can share a control plane are next to each other.
BENCHMARKS = {
    "start-up": start_up,
    "server-cost": server_cost,
    "deadline": deadline,
    "failover": failover,
    "updates": updates,
    "zone": zone,
    "bursts": bursts,
    "growth": growth,
    "largest": largest,
    "idle": idle,
    "recovery": recovery,
    "hung-clusters": hung_clusters,
    "history": history,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        epilog="benchmarks:\n" + "\n".join(f"  {name}\n      {module.__doc__}" for name, module in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--pods", type=int, default=30000, help="the targets are for the default, %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="default: all")
    arguments = parser.parse_args()
    for name in set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    if arguments.pods < 20 or arguments.rounds < 1:
        parser.error("it takes at least 20 pods and one round")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    for server in ("kube-apiserver", "etcd"):
        print(subprocess.check_output([server, "--version"], text=True).splitlines()[0])
    all_met = True
    # /tmp may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="reapd-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")) as scratch:
        labs = Labs(Path(scratch) / "lab")
        setting = Setting(arguments.build.resolve(), Path(scratch), labs, arguments.pods, arguments.rounds)
        try:
            for name in arguments.names or BENCHMARKS:
                print(f"\n== {name}", flush=True)
                figures = list(BENCHMARKS[name].run(setting))
                all_met &= all(figure.met for figure in figures)
                print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
                print(table(figures), flush=True)
        finally:
            labs.stop()
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
