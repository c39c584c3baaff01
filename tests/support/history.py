"""Writes a history straight into a database, for what would take days to happen."""

import contextlib
import json
import sqlite3
import time

from support.timing import seconds

KINDS = {"deploy": "Deployment", "sts": "StatefulSet", "cj": "CronJob", "pod": "Pod", "node": "Node"}


def record(age, target, action, result="done", cluster="prod", **more):
    """`target` is spelled as history prints it, and `more` has further columns, with `detail` as a dict."""
    *namespace, kind, name = target.split("/", 2)
    place = {"cluster": cluster, "kind": KINDS[kind], "namespace": next(iter(namespace), None), "name": name}
    usual = {"uid": f"{cluster} {target}", "policy": "default", "actor": "reapd", "held": 0, "message": "it failed"}
    row = {
        **place,
        **usual,
        "action": action,
        "result": result,
        "time": int((time.time() - seconds(age)) * 1e6),
        **more,
    }
    return {**row, "detail": json.dumps(row.get("detail", {}))}


def write_history(reapd, records):
    """In place of what the database has."""
    with contextlib.closing(sqlite3.connect(reapd.database())) as database, database:
        database.executescript("DELETE FROM records; DELETE FROM hours")
        for row in sorted(records, key=lambda each: each["time"]):
            names = "cluster, kind, policy, action, result"
            values = ", ".join(f":{name}" for name in names.split(", "))
            database.execute(f"INSERT OR IGNORE INTO classes ({names}) VALUES ({values})", row)
            found = f"(SELECT id FROM classes WHERE ({names}) = ({values}))"
            database.execute(f"INSERT INTO records ({', '.join(row)}, class) VALUES (:{', :'.join(row)}, {found})", row)
            if row.get("guard") == "approval":
                database.execute("INSERT OR REPLACE INTO notes VALUES (:cluster, 'episode', :uid, '{}')", row)
        database.execute("INSERT INTO hours SELECT time / 3600000000, min(id), max(id) FROM records GROUP BY 1")
