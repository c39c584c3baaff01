"""Machines from tools/lab/machine as nodes: their BMCs, a file server for them, and simulated nodes beside them."""

import contextlib
import os
import shlex
import socket
import subprocess
import threading

from admin_host import ADDRESS

from support import wait_until
from support.bmc import Bmc
from support.paths import ROOT

PASSWORD = "Zq7x9wK-bmc"
FILE_SERVER = "192.0.2.2"  # also ours, but a node that loses ADDRESS still reaches it
EXPORT = """
NFS_CORE_PARAM {{ Protocols = 4; Bind_addr = {address}; Enable_NLM = false; Enable_RQUOTA = false;
                  Enable_UDP = false; }}
NFSv4 {{ Graceless = true; RecoveryRoot = {directory}; }}
EXPORT {{ Export_Id = 1; Path = {directory}/files; Pseudo = /db; Access_Type = RW; Squash = No_Root_Squash;
          SecType = sys; Protocols = 4; FSAL {{ Name = VFS; }} }}
"""


def bmc_of(directory, number):
    """It touches the file `off` in the machine's directory once the power is gone."""
    script, image, there = (
        shlex.quote(str(each)) for each in (ROOT / "tools/lab/machine", os.environ["MACHINE_IMAGE"], directory)
    )
    running = f"grep -qs qemu /proc/$(cat {there}/qemu.pid)/cmdline"
    commands = {
        "status": running,
        "off": f"{script} off {there}; while {running}; do sleep 0.01; done; touch {there}/off",
        "on": f"{script} boot {image} {there} {number} &",
    }
    return contextlib.closing(Bmc(PASSWORD, commands, ADDRESS))


@contextlib.contextmanager
def nfs_server(directory):
    """Exports the directory that it gives as /db."""
    (directory / "files").mkdir(parents=True)
    (directory / "ganesha.conf").write_text(EXPORT.format(address=FILE_SERVER, directory=directory))
    subprocess.run(["ip", "address", "replace", f"{FILE_SERVER}/24", "dev", "lab0"], check=True)
    files = ["-f", directory / "ganesha.conf", "-L", directory / "ganesha.log", "-p", directory / "ganesha.pid"]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((FILE_SERVER, 2049)) == 0

    with subprocess.Popen(["ganesha.nfsd", "-F", *files]) as server:
        try:
            wait_until(listens, 60)
            yield directory / "files"
        finally:
            server.kill()


@contextlib.contextmanager
def repeating(action, period):
    done = threading.Event()

    def repeat():
        while not done.wait(period):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def beating(nodes):
    """Plays the kubelets of the nodes in that list, for as long as they are in it."""
    return repeating(lambda: [node.heartbeat() for node in list(nodes)], 10)


def ready_condition(node):
    return next((each for each in node.get()["status"]["conditions"] if each["type"] == "Ready"), {})
