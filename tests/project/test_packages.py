"""What tools/release makes. tests/machine installs the packages; here they are checked and unpacked."""

import os
import re

import pytest

from support.installed import COMPILER_CACHE, assert_does_the_main_job, run
from support.paths import ROOT

pytestmark = pytest.mark.xdist_group("packages")
PROGRAMS = ("usr/sbin/reapd", "usr/bin/reapctl")
RPM = f"reapd-[0-9]*.{os.uname().machine}.rpm"


def one(directory, pattern):
    [path] = directory.glob(pattern)
    return path


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    run(ROOT / "tools/release", "--no-check", "-o", directory, "deb", "rpm", **COMPILER_CACHE)
    return directory


@pytest.fixture(params=["deb", "rpm"])
def unpacked(request, release, tmp_path):
    if request.param == "deb":
        run("dpkg-deb", "--extract", one(release, "reapd_*.deb"), tmp_path)
    else:
        run("sh", "-c", 'rpm2cpio "$0" | cpio -id', one(release, RPM), cwd=tmp_path)
    return tmp_path


def test_the_packaged_programs_do_the_job(unpacked, cluster):
    config = unpacked / "etc/reapd/reapd.conf"
    assert_does_the_main_job(cluster, unpacked / "usr", config, "--config", config)


def test_a_package_holds_all_the_parts(unpacked):
    names = {path.name.removesuffix(".gz") for path in unpacked.rglob("*")}
    assert {"reapd.service", "reapd-once.service", "reapd-once.timer", "reapd.catalog"} <= names
    assert {page.stem for page in (ROOT / "man").glob("*.in")} | {"_reapctl", "_reapd"} <= names
    assert {path.name for path in (unpacked / "usr/share/bash-completion/completions").iterdir()} == {
        "reapd",
        "reapctl",
    }
    assert {path.name for path in (ROOT / "docs").iterdir()} <= names
    assert (unpacked / "usr/share/doc/reapd/CHANGELOG.md").read_text() == (ROOT / "CHANGELOG.md").read_text()
    assert {path.name for path in (ROOT / "etc").rglob("*.*") if path.name != "Makemodule.am"} <= names

    # The RPM cannot wait for the file, and has a copy of its line.
    user = (unpacked / "usr/lib/sysusers.d/reapd.conf").read_text().splitlines()[-1]
    assert f"echo '{user}'" in (ROOT / "rpm/reapd.spec").read_text()


def test_the_packaged_programs_are_hardened(unpacked):
    for program in PROGRAMS:
        elf = run("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", unpacked / program)
        for mark in (
            r"Flags:.* NOW",
            r"Flags:.* PIE",
            "GNU_RELRO",
            r"GNU_STACK.* RW ",
            "__stack_chk_fail",
            "printf_chk",
        ):
            assert re.search(mark, elf), f"{program} lacks {mark}"
        assert "PATH)" not in elf


def test_removing_the_deb_stops_the_daemon(release):
    """debhelper leaves this out for a service that it does not start. tests/machine sees it happen."""
    assert re.search(r"invoke stop .*reapd\.service", run("dpkg-deb", "--info", one(release, "reapd_*.deb"), "prerm"))


def test_lintian_finds_nothing(release):
    assert run("lintian", "--allow-root", "--fail-on=error,warning", one(release, "reapd_*.deb")) == ""


def test_rpmlint_finds_nothing(release):
    report = run("rpmlint", "--rpmlintrc", ROOT / "rpm/reapd.rpmlintrc", one(release, RPM), one(release, "*.src.rpm"))
    assert "2 packages and 0 specfiles checked; 0 errors, 0 warnings" in report, report


def test_the_checksums_cover_every_file(release):
    checked = re.findall(r"(?m)^(.*): OK$", run("sha256sum", "--check", "SHA256SUMS", cwd=release))
    assert {*checked, "SHA256SUMS"} == {path.name for path in release.iterdir()}
    assert one(release, "*.tar.gz").name in checked


def test_the_spdx_list_and_the_dependencies_name_each_linked_library(release, tmp_path):
    deb = one(release, "reapd_*.deb")
    run("dpkg-deb", "--extract", deb, tmp_path)
    linked = set(re.findall(r"NEEDED +(lib\S+)", run("objdump", "-p", *PROGRAMS, cwd=tmp_path)))
    spdx = one(release, "*.spdx").read_text()

    assert "libcurl.so.4" in linked
    assert set(re.findall(r"(?m)^PackageFileName: (\S+)$", spdx)) == linked
    assert len(re.findall(r"(?m)^PackageVersion: \d", spdx)) == len([*linked, "reapd", "xxhash"])
    assert "STATIC_LINK SPDXRef-libxxhash" in spdx
    assert linked <= set(re.findall(r"lib[^(\s]+", run("rpm", "-qp", "--requires", one(release, RPM))))
    assert re.search(r"libcurl4.*libsqlite3-0", run("dpkg-deb", "--field", deb, "Depends"))


def test_both_packages_ask_for_what_the_build_needs():
    entries = run("bash", "-c", 'source tools/lib.sh && echo "${build_packages[@]}"', cwd=ROOT).split()
    debian, fedora = ({entry.split(":")[side] for entry in entries} - {"autoconf", "automake"} for side in (0, -1))

    control = set(re.findall(r"(?m)^ ([a-z]\S+)(?: <!nocheck>)?,$", (ROOT / "debian/control").read_text()))
    assert control == debian - {"gcc", "make", "libc6-dev"}
    spec = set(re.findall(r"(?m)^BuildRequires: +(\S+)", (ROOT / "rpm/reapd.spec").read_text()))
    assert spec == fedora - {"glibc-devel"}
