"""Where the sources and the programs under test are."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REAPD_BUILD", ROOT / "build")).resolve()
REAPD = BUILD / "reapd"
REAPCTL = BUILD / "reapctl"
KUBECTL = shutil.which("kubectl", path=os.environ.get("KUBE_BIN")) or "kubectl"


def manual_source(name):
    """A man page's roff, with plain hyphens."""
    return (ROOT / f"man/{name}.in").read_text().replace("\\-", "-")
