"""Asks tests/support/config-probe.c."""

import json
import subprocess

from support.paths import BUILD


def probe(*arguments):
    done = subprocess.run(
        [BUILD / "tests/support/config-probe", *arguments], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
