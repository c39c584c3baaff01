"""pyghmi's IPMI server, for the real fence_ipmilan. It runs in a process of its own, since it cannot be stopped."""

import json
import subprocess
import sys

USER = "reapd"


class Bmc:
    """`commands` has shell commands for "on", "off" and "status", which succeeds while the power is on."""

    def __init__(self, password, commands, address="127.0.0.1", wrapper=()):
        self._process = subprocess.Popen(
            [*wrapper, sys.executable, "-I", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        with self._process.stdin as request:
            json.dump([address, password, commands], request)
        port = int(self._process.stdout.readline())
        self.options = f"ip={address} ipport={port} username={USER} lanplus=1 cipher=3"

    def close(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


def serve(address, password, commands):
    from pyghmi.ipmi import bmc
    from pyghmi.ipmi.private import session

    # It wakes its own thread with a packet to this address, and would guess ::1.
    session.myself = address

    def run(name):
        return subprocess.run(commands[name], shell=True, stdout=sys.stderr).returncode

    class Server(bmc.Bmc):
        def get_power_state(self):
            return "off" if run("status") else "on"

        def power_off(self):
            run("off")

        def power_on(self):
            run("on")

    server = Server({USER: password}, port=0, address=address)
    server.port = server.serversocket.getsockname()[1]
    print(server.port, flush=True)
    server.listen()


if __name__ == "__main__":
    serve(*json.load(sys.stdin))
