"""What reapd and reapctl really sent, from the API server's audit log."""

import json
from dataclasses import dataclass
from typing import Any

from support.timing import parse_time

WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}


@dataclass
class Request:
    verb: str
    resource: str  # with its subresource, as in "pods/log"
    namespace: str
    name: str
    uri: str
    body: Any
    code: int
    user: str
    received: float

    def __str__(self):
        """As in "patch deployments shop/web" and "delete nodes metal-1"."""
        return f"{self.verb} {self.resource} {'/'.join(filter(None, (self.namespace, self.name)))}".strip()

    @property
    def is_write(self):
        """A review and a dry run only ask a question."""
        return self.verb in WRITE_VERBS and not self.resource.endswith("reviews") and "dryRun=All" not in self.uri


def read_requests(path, offset):
    with path.open("rb") as log:
        log.seek(offset)
        lines = log.read().split(b"\n")[:-1]
    requests = {}
    for line in lines:
        # The offset may fall inside a line that was being written.
        if not line.startswith(b'{"kind":"Event","apiVersion":"audit') or b'"userAgent":"reapd/' not in line:
            continue
        entry = json.loads(line)
        target = entry.get("objectRef", {})
        # A watch is logged when it starts and again when it ends.
        requests[entry["auditID"]] = Request(
            verb=entry["verb"],
            resource="/".join(filter(None, (target.get("resource"), target.get("subresource")))),
            namespace=target.get("namespace", ""),
            name=target.get("name", ""),
            uri=entry["requestURI"],
            body=entry.get("requestObject"),
            code=entry.get("responseStatus", {}).get("code", 0),
            user=entry["user"].get("username", ""),
            received=parse_time(entry["requestReceivedTimestamp"]),
        )
    return list(requests.values())
