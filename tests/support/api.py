"""Small keep-alive clients for the API server and for the etcd behind it."""

import base64
import contextlib
import http.client
import json
import select
import ssl
import threading
from urllib.parse import urlencode, urlparse


class ApiError(Exception):
    def __init__(self, request, code, body):
        super().__init__(f"{request}: {code} {body[:600].decode(errors='replace')}")
        self.code = code


@contextlib.contextmanager
def unless_gone():
    """For an object that a controller, or reapd, may delete at any moment."""
    try:
        yield
    except ApiError as error:
        if error.code != 404:
            raise


class Connection:
    def __init__(self, connection):
        self.connection = connection
        self.headers = {}
        self._lock = threading.Lock()

    def request(self, method, path, body=None, content_type="application/json"):
        """The reply's JSON, or its bytes if it is something else."""
        payload = None if body is None else json.dumps(body).encode()
        with self._lock:
            # An idle connection is readable only when the server has closed it.
            if self.connection.sock and select.select([self.connection.sock], [], [], 0)[0]:
                self.connection.close()
            try:
                headers = {"Content-Type": content_type, "User-Agent": "lab", **self.headers}
                self.connection.request(method, path, payload, headers)
                reply = self.connection.getresponse()
                data = reply.read()
            except BaseException:
                self.connection.close()
                raise
        if reply.status >= 300:
            raise ApiError(f"{method} {path}", reply.status, data)
        return json.loads(data) if "json" in reply.getheader("Content-Type", "") else data

    def close(self):
        self.connection.close()


class Api(Connection):
    """The API server, with every right. The audit log leaves these requests out."""

    def __init__(self, url, directory):
        context = ssl.create_default_context(cafile=directory / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.load_cert_chain(directory / "lab.crt", directory / "lab.key")
        super().__init__(http.client.HTTPSConnection(urlparse(url).netloc, context=context, timeout=60))

    def get(self, path, **query):
        return self.request("GET", f"{path}?{urlencode(query)}")

    def find(self, path):
        """The object, or None if there is none."""
        with unless_gone():
            return self.get(path)
        return None

    def list(self, path, **query):
        return self.get(path, **query)["items"]

    def post(self, path, body, manager="lab"):
        return self.request("POST", f"{path}?fieldManager={manager}&fieldValidation=Strict", body)

    def patch(self, path, body, manager="lab"):
        query = f"fieldManager={manager}&fieldValidation=Strict"
        return self.request("PATCH", f"{path}?{query}", body, "application/merge-patch+json")

    def delete(self, path, **options):
        return self.request("DELETE", path, {"apiVersion": "v1", "kind": "DeleteOptions", **options})


def _encode(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


class Etcd(Connection):
    """For what the API server does not allow: changing an object's age, and deleting without ceremony."""

    def __init__(self, url):
        super().__init__(http.client.HTTPConnection(urlparse(url).netloc, timeout=60))

    def changed_since(self, revision):
        """The present revision, and the value of each Kubernetes key written after the given one."""
        query = {"key": _encode("/registry/"), "range_end": _encode("/registry0"), "min_mod_revision": revision + 1}
        reply = self.request("POST", "/v3/kv/range", query)
        values = {base64.b64decode(kv["key"]).decode(): base64.b64decode(kv["value"]) for kv in reply.get("kvs", [])}
        return int(reply["header"]["revision"]), values

    def replace(self, key, value, revision):
        """False if the key has changed since that revision."""
        unchanged = {"key": _encode(key), "target": "MOD", "result": "EQUAL", "mod_revision": revision}
        put = {"requestPut": {"key": _encode(key), "value": _encode(value)}}
        return self.request("POST", "/v3/kv/txn", {"compare": [unchanged], "success": [put]}).get("succeeded", False)

    def write(self, values):
        """Sets each key, or deletes it where the value is None."""
        operations = [
            {"requestDeleteRange": {"key": _encode(key)}}
            if value is None
            else {"requestPut": {"key": _encode(key), "value": _encode(value)}}
            for key, value in values.items()
        ]
        for start in range(0, len(operations), 128):  # etcd's limit for one transaction
            self.request("POST", "/v3/kv/txn", {"success": operations[start : start + 128]})
