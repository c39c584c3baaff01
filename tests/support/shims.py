"""The small libraries, from the C files here, that tests preload into the programs."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def preload(name):
    """The environment that preloads NAME.c."""
    directory = Path(tempfile.mkdtemp(prefix="reapd-shim-"))
    atexit.register(shutil.rmtree, directory)
    library = directory / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c")], check=True)
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
