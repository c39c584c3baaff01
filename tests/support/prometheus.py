"""A real Prometheus, and reapd's own metrics as it would read them."""

import base64
import json
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from support.timing import wait_until

USER, PASSWORD = "reapd", "open sesame"
PASSWORD_HASH = "$2b$04$T.IKQm.L1xgUWyNfH33lM.7GhKTc4tkcP1oxHEIn5taVkZ/SzLX7u"


def fetch(url, method="GET", headers=None, authority=None):
    """The status and the text, whatever the status."""
    context = authority and ssl.create_default_context(cafile=authority)
    handlers = [urllib.request.ProxyHandler({}), *([urllib.request.HTTPSHandler(context=context)] if context else [])]
    try:
        request = urllib.request.Request(url, method=method, headers=headers or {})
        with urllib.request.build_opener(*handlers).open(request, timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def metrics_address(reapd):
    """Where a daemon with MetricsListen=127.0.0.1:0 last said that it listens."""
    return re.findall(r"serving metrics on ([\d.:]+)", reapd.log())[-1]


class Scrape:
    def __init__(self, reapd):
        status, self.text = fetch(f"http://{metrics_address(reapd)}/metrics")
        assert status == 200
        self.names = re.findall(r"(?m)^# TYPE (\w+)", self.text)
        self.series = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"(?m)^(\w+)(\{.*\})? (\S+)$", self.text)
        ]

    def value(self, name, **labels):
        """Of the series with exactly those labels, or None."""
        return next((value for each, its, value in self.series if (each, its) == (name, labels)), None)


class Prometheus:
    """On loopback, behind TLS with the certificate in `keys`, and a password. `history` is OpenMetrics text."""

    def __init__(self, keys, scrape=None, history=None):
        self.directory = Path(tempfile.mkdtemp(prefix="prometheus-"))
        self.authority = keys / "ca.crt"
        config, web, data, log = (self.directory / name for name in ("config.yaml", "web.yaml", "data", "log"))

        jobs = [{"job_name": "reapd", "static_configs": [{"targets": [scrape]}]}] if scrape else []
        # A subquery looks once in each evaluation interval. This one leaves pods between its looks.
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1d"}
        config.write_text(yaml.safe_dump({"global": intervals, "scrape_configs": jobs}))
        tls = {"cert_file": str(keys / "server.crt"), "key_file": str(keys / "server.key")}
        web.write_text(yaml.safe_dump({"tls_server_config": tls, "basic_auth_users": {USER: PASSWORD_HASH}}))
        if history:
            source = self.directory / "history"
            source.write_text(history + "# EOF\n")
            command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", source, data]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        options = {"config.file": config, "web.config.file": web, "storage.tsdb.path": data}
        command = ["prometheus", "--web.listen-address=127.0.0.1:0", *(f"--{key}={options[key]}" for key in options)]
        with log.open("w") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            wait_until(lambda: "Server is ready" in log.read_text() or self._process.poll() is not None, timeout=90)
            assert self._process.poll() is None, log.read_text()
            self.url = f"https://127.0.0.1:{self._port()}"
        except BaseException:
            self.close()
            raise

    def _port(self):
        """Older releases do not log the port that the kernel chose."""
        process = Path(f"/proc/{self._process.pid}")
        links = {str(link.resolve()).rpartition("/")[2] for link in (process / "fd").iterdir()}
        rows = [line.split() for line in (process / "net/tcp").read_text().splitlines()[1:]]
        [address] = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in links]
        return int(address.split(":")[1], 16)

    def get(self, path):
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        return fetch(self.url + path, headers={"Authorization": f"Basic {login}"}, authority=self.authority)

    def query(self, expression):
        status, text = self.get("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        assert status == 200, f"{expression}: {text}"
        return json.loads(text)["data"]["result"]

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.directory, ignore_errors=True)
