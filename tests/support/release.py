"""What is kept of one release in tests/data/releases.

*.conf           its shipped configuration and examples, and one that has every setting
settings.json    what each of those meant to it
run.tar.gz       what a run with every kind of record left behind:
    state/         the state directory
    rules.conf     the rules of the cluster "prod"
    etcd.json      that cluster's objects, as etcd held them
    printed.json   what `show` printed for each record, and `status` for the pauses
"""

import base64
import io
import json
import tarfile

from support.paths import ROOT
from support.probe import probe

RELEASES = ROOT / "tests/data/releases"


def settings_of(release):
    described = {config.name: probe("describe", config) for config in sorted(release.glob("*.conf"))}
    return json.loads(json.dumps(described).replace(f"{release}/", ""))


def within(old, new):
    """`new`, less the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def pack_run(release, state, rules, objects, printed):
    files = {
        **{
            f"state/{path.relative_to(state)}": path.read_bytes() for path in sorted(state.rglob("*")) if path.is_file()
        },
        "rules.conf": rules.encode(),
        "etcd.json": json.dumps({key: base64.b64encode(value).decode() for key, value in objects.items()}).encode(),
        "printed.json": json.dumps(printed, indent=1).encode(),
    }
    with tarfile.open(release / "run.tar.gz", "x:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


class Run:
    """Fills reapd's state directory."""

    def __init__(self, release, reapd):
        with tarfile.open(release / "run.tar.gz") as archive:
            files = {member.name: archive.extractfile(member).read() for member in archive}
        self.rules = files.pop("rules.conf").decode()
        self.objects = {key: base64.b64decode(value) for key, value in json.loads(files.pop("etcd.json")).items()}
        printed = json.loads(files.pop("printed.json"))
        self.records, self.pauses = printed["records"], printed["pauses"]
        for name, content in files.items():
            (reapd.directory / name).parent.mkdir(exist_ok=True)
            (reapd.directory / name).write_bytes(content)
