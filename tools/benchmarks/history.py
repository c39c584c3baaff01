"""With 1,000,000 records: how long reapctl takes from its start to its end, and the loop's turns while pruning."""

import contextlib
import os
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from contenders import Reapd
from figures import Figure, Setting
from lab import peak_mib, wait_until
from pulse import Pulse

RECORDS = 1_000_000
DAYS = 170
PRUNED_DAYS = 17
CLUSTERS = 10
PODS = 300

# Of twenty records, twelve are force-deletes, six are a workload's history, one is a scale-down and one is withheld.
FILL = """
PRAGMA synchronous = OFF;
PRAGMA cache_size = -500000;
BEGIN;
DELETE FROM records;
DELETE FROM classes;
DELETE FROM hours;
CREATE TEMP TABLE made AS
  WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {records})
  SELECT n, 'cluster-' || (n / 20 % {clusters}) AS cluster, n / 200 % 3000 AS app,
    iif(n % 20 < 12, 'Pod', iif(n % 20 < 19, 'Deployment', 'Node')) AS kind, iif(n % 1000 = 0, 'rare', 'all') AS policy,
    CASE WHEN n % 20 < 12 THEN 'force-delete' WHEN n % 20 < 15 THEN 'failing' WHEN n % 20 < 18 THEN 'recovered'
      WHEN n % 20 = 18 THEN 'scale-down' ELSE 'delete-node' END AS action,
    iif(n % 20 = 19, 'withheld', iif(n % 50000 = 1, 'failed', 'done')) AS result
  FROM numbers;
INSERT INTO classes (cluster, kind, policy, action, result)
  SELECT DISTINCT cluster, kind, policy, action, result FROM made;
INSERT INTO records
    (id, time, cluster, kind, namespace, name, uid, action, result, policy, message, actor, held, class, detail)
  SELECT n, {first} + n * {step}, cluster, kind, iif(kind = 'Node', NULL, 'team-' || (app % 60)),
    iif(kind = 'Node', 'node-', 'shop-') || app || iif(kind = 'Pod', '-' || n, ''),
    printf('%08x-0000-4000-8000-%012x', abs(random()) % 0xffffffff, n), action, result, policy,
    'Terminating for 61s past its deadline', 'reapd', n % 10000 = 18, classes.id, '{{}}'
  FROM made JOIN classes USING (cluster, kind, policy, action, result) ORDER BY n;
INSERT INTO hours SELECT time / 3600000000, min(id), max(id) FROM records GROUP BY 1;
COMMIT;
"""

FILTERS = [
    "",
    "--cluster cluster-3",
    "-n team-7",
    "deploy/shop-7",
    "pod/shop-0-1",
    "node/node-7",
    "--since 1h",
    "--until 100d",
    "--since 101d --until 100d",
    "--action scale-down",
    "--action fence",
    "--result done",
    "--result failed",
    "--policy rare",
    "--held",
    "--action force-delete --result withheld",
    "-n team-7 --action failing --cluster cluster-3 --until 100d",
    "-n team-7 --result failed --since 160d",
]


def fill(database: Path) -> None:
    first, step = int(1e6 * (time.time() - DAYS * 86400)), DAYS * 86400 * 10**6 // RECORDS
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript(FILL.format(records=RECORDS, clusters=CLUSTERS, first=first, step=step))
    with database.open("rb") as file:
        os.fsync(file.fileno())  # or reapd's next commit would wait for all of it


def is_there(database: Path, record: int) -> bool:
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute("SELECT 1 FROM records WHERE id = ?", [record]).fetchone() is not None


def milliseconds(reapd: Reapd, command: str) -> float:
    def once() -> float:
        began = time.monotonic()
        reapd.reapctl(*command.split())
        return 1000 * (time.monotonic() - began)

    return min(once() for _ in range(15))  # on a busy machine most runs only wait for a core


def peak_mib_of_listing(reapd: Reapd) -> float:
    """Read while the command waits to print its last rows."""
    with subprocess.Popen([*reapd.reapctl_command, "history", "--limit", "0"], stdout=subprocess.PIPE) as listing:
        assert listing.stdout
        for _ in range(RECORDS - 5000):
            listing.stdout.readline()
        peak = peak_mib(listing.pid)
        listing.stdout.read()
    return peak


def run(setting: Setting) -> Iterator[Figure]:
    reapd = Reapd(setting, setting.labs.get(PODS).kubeconfig.read_text(), CLUSTERS)
    with reapd:
        reapd.wait_for_complete_view()
    fill(reapd.database)

    with reapd:
        reapd.wait_for_complete_view()
        times = {flags: milliseconds(reapd, f"history {flags}") for flags in FILTERS}
        slowest = max(times, key=lambda flags: times[flags])
        yield Figure(f"history, median of {len(FILTERS)} filters", "ms", median(times.values()))
        yield Figure(f"  slowest: {slowest or 'no filter'}", "ms", times[slowest], at_most=50)
        yield Figure("show", "ms", milliseconds(reapd, f"show {RECORDS // 2}"), at_most=50)
        yield Figure("status", "ms", milliseconds(reapd, "status"), at_most=50)
        yield Figure("report of a week", "ms", milliseconds(reapd, "report"), at_most=1000)
        yield Figure("  --version, for comparison", "ms", milliseconds(reapd, "--version"))
        yield Figure("history --limit 0: peak memory", "MiB", peak_mib_of_listing(reapd), at_most=20)

    pulse = Pulse(reapd)
    pruned = RECORDS * PRUNED_DAYS // DAYS
    with reapd:
        reapd.wait_for_complete_view()
        began = time.time()
        with reapd.config.open("a") as config:
            config.write(f"[Daemon]\nHistoryRetention={DAYS - PRUNED_DAYS}d\n")
        reapd.reapctl("reload")
        wait_until(lambda: not is_there(reapd.database, pruned), "pruning", interval=1)
        yield Figure(f"pruning {pruned} records", "s", time.time() - began)
        yield Figure("  longest turn of the loop in it", "ms", pulse.longest_stall_ms(began), at_most=50)
