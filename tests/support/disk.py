"""A real file system that can be filled, in a mount namespace of its own."""

import contextlib
import subprocess
from pathlib import Path


class SmallDisk:
    """`enter` starts a command line that sees the disk."""

    def __init__(self, directory):
        script = 'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && echo ready && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, directory]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.directory = directory
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.filler = Path(f"/proc/{self._holder.pid}/root{directory}/filler")

    def fill(self):
        with contextlib.suppress(OSError), self.filler.open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    def remount(self, mode):
        # mount would repeat the present options, whose uid= means nothing inside the namespace.
        command = ["mount", "--options-mode=ignore", "-o", f"remount,{mode}", self.directory]
        subprocess.run([*self.enter, *command], check=True)

    def close(self):
        self._holder.communicate()
