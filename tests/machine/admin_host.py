"""A machine from tools/lab/machine, used as an operator's admin host."""

import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.control_plane import ControlPlane
from support.paths import ROOT
from support.timing import wait_until

ADDRESS = "192.0.2.1"  # ours, as the machine sees it
PATIENCE = 300  # the processor is emulated


def machine(*arguments, **options):
    return subprocess.run([ROOT / "tools/lab/machine", *arguments], **{"check": True, **options})


def released(pattern, release="MACHINE_RELEASE"):
    [path] = Path(os.environ[release]).resolve().glob(pattern)
    return path


@contextlib.contextmanager
def reachable_cluster(controllers, make_plane=ControlPlane):
    """On an address that the machines reach."""
    machine("network")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAB_ADDRESS", ADDRESS)
        plane = make_plane(controllers)
    with contextlib.closing(plane):
        yield Cluster(plane)


@contextlib.contextmanager
def booted_host(directory):
    host = AdminHost(directory)
    try:
        host.boot()
        yield host
    finally:
        host.cut_power()
        (directory / "disk").unlink()


class AdminHost:
    def __init__(self, directory):
        self.directory = directory
        # One connection for all commands: a login costs an emulated machine more than most of them.
        self.ssh = ["ssh", directory, "-S", directory / "ssh", "-oControlMaster=auto", "-oControlPersist=60"]

    def boot(self):
        machine("boot", os.environ["MACHINE_IMAGE"], self.directory, "1")
        self.run("systemctl disable --now containerd")

    def cut_power(self):
        machine("off", self.directory)
        machine(*self.ssh, "-O", "exit", check=False)

    def attempt(self, script, user="root", input=b""):
        """The exit status of a shell script, and all that it printed."""
        command = ["sh", "-ec", script] if user == "root" else ["runuser", "-u", user, "--", "sh", "-ec", script]
        line = f"cd /; {shlex.join(command)} 2>&1"
        done = machine(*self.ssh, line, input=input, stdout=subprocess.PIPE, check=False, timeout=1200)
        return done.returncode, done.stdout.decode(errors="replace")

    def run(self, script, status=0, **options):
        __tracebackhide__ = True
        code, output = self.attempt(script, **options)
        assert code == status, f"{script}\nexited with {code}, not {status}:\n{output}"
        return output.strip()

    def write(self, path, content, mode="644"):
        data = content.read_bytes() if isinstance(content, Path) else content.encode()
        self.run(f"install -D -m {mode} /dev/stdin {path}", input=data)

    def apt_install(self, downloads, *packages):
        """Installs with apt, which finds the dependencies among those that were downloaded under that name."""
        directory = Path(os.environ["MACHINE_DOWNLOADS"], downloads)
        files = {each.name: each for each in [*directory.glob("*.deb"), *packages]}
        members = [word for name, path in files.items() for word in ("-C", path.parent, name)]
        archive = subprocess.run(["tar", "-c", *members], stdout=subprocess.PIPE, check=True).stdout
        self.run("rm -rf /tmp/debs; mkdir /tmp/debs; tar -xC /tmp/debs", input=archive)
        install = "apt-get install -y --no-install-recommends --allow-downgrades /tmp/debs/*.deb"
        # If dpkg asks about a changed configuration file, Enter keeps it.
        return self.run(f"DEBIAN_FRONTEND=noninteractive {install}", input=b"\n")

    def unit(self, field, name="reapd"):
        return self.run(f"systemctl show --value -p {field} {name}")

    def reapctl(self, arguments, **options):
        __tracebackhide__ = True
        return json.loads(self.run(f"reapctl --json {arguments}", **options))

    def journal(self, matches):
        return [json.loads(line) for line in self.run(f"journalctl -q -o json {matches}").splitlines()]

    def wait(self, condition):
        __tracebackhide__ = True
        return wait_until(condition, timeout=PATIENCE)

    def wait_fresh(self, *names):
        def fresh():
            code, output = self.attempt("reapctl status --json")
            return code == 0 and set(names) <= {
                each["name"] for each in json.loads(output)["clusters"] if each["fresh"]
            }

        self.wait(fresh)
