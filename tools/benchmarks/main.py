"""Runs the benchmarks on one filled control plane. A benchmark is a module whose `run` yields figures."""

import argparse
import os
import sys
from pathlib import Path

import deadline
import start_up
from figures import Setting, table
from lab import filled_lab

BENCHMARKS = {"start-up": start_up, "deadline": deadline}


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
    if arguments.pods < 10 or arguments.rounds < 1:
        parser.error("it takes at least 10 pods and one round")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    figures = []
    print(f"\n== Filling a control plane with {arguments.pods} pods", file=sys.stderr)
    with filled_lab(arguments.pods) as lab:
        version = lab.request("GET", "/version")["gitVersion"]
        for name in arguments.names or BENCHMARKS:
            print(f"\n== Measuring {name}", file=sys.stderr)
            figures += BENCHMARKS[name].run(Setting(arguments.build, lab, arguments.rounds))

    print(f"\n{arguments.pods} pods, Kubernetes {version}, {os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}\n")
    print(table(figures))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
