"""`make install`, from a clone and from the tarball that the clone makes. Both hold what is committed."""

import os
import shutil
import tarfile

import pytest

from support.installed import COMPILER_CACHE, assert_does_the_main_job, run
from support.paths import ROOT

pytestmark = pytest.mark.xdist_group("install")
JOBS = f"-j{os.cpu_count()}"
# As deep as that of `make distcheck`, so that they share the compiler's cache. The packages build in the source tree.
OBJECTS = "build/sub"


def make(source, *arguments):
    run("make", *arguments, cwd=source / OBJECTS, **COMPILER_CACHE)


def install(source, prefix):
    (source / OBJECTS).mkdir(parents=True)
    run("../../configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=source / OBJECTS, **COMPILER_CACHE)
    make(source, JOBS, "install")


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """One for both installations, since it is compiled in: the second build comes from the compiler's cache."""
    return tmp_path_factory.mktemp("install") / "prefix"


@pytest.fixture(scope="module")
def clone(tmp_path_factory, prefix):
    directory = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--depth=1", f"file://{ROOT}", directory)
    run("autoreconf", "-i", cwd=directory)
    install(directory, prefix)
    return directory


@pytest.fixture(scope="module")
def tarball(clone):
    (clone / "tests/untracked.kubeconfig").write_text("not for release")
    make(clone, "dist")
    [path] = clone.glob(f"{OBJECTS}/reapd-*.tar.gz")
    return path


@pytest.fixture
def installed(clone, prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    make(clone, "install")
    return prefix


def test_a_clone_installs_programs_that_do_the_job(installed, cluster):
    assert_does_the_main_job(cluster, installed, installed / "etc/reapd/reapd.conf")


def test_the_units_and_manuals_name_the_installed_paths(installed):
    assert f"ExecStart={installed}/sbin/reapd\n" in (installed / "lib/systemd/system/reapd.service").read_text()
    assert f"{installed}/etc/reapd/clusters" in (installed / "lib/tmpfiles.d/reapd.conf").read_text()
    assert f"{installed}/etc/reapd/reapd.conf" in (installed / "share/man/man8/reapd.8").read_text()


def test_an_edited_configuration_outlives_install_and_uninstall(clone, installed):
    config = installed / "etc/reapd/reapd.conf"
    config.write_text("[CrashLoop mine]\n")

    make(clone, "install")
    make(clone, "uninstall")

    assert files_under(installed) == {"etc/reapd/reapd.conf"}
    assert config.read_text() == "[CrashLoop mine]\n"


def test_the_tarball_holds_what_git_tracks_and_no_stray_file(clone, tarball):
    with tarfile.open(tarball) as archive:
        modes = {member.name.split("/", 1)[1]: member.mode for member in archive if not member.isdir()}
    tracked = set(run("git", "ls-files", cwd=clone).splitlines())

    assert tracked <= set(modes)
    generated = {"MANIFEST", "Makefile.in", "aclocal.m4", "config.h.in", "configure"}
    assert {name for name in set(modes) - tracked if not name.startswith("build-aux/")} == generated
    assert modes["debian/rules"] & modes["tools/test"] & 0o100


def test_the_tarball_installs_programs_that_do_the_job(tarball, prefix, cluster, tmp_path):
    shutil.rmtree(prefix, ignore_errors=True)
    source = tmp_path / "source"
    source.mkdir()
    run("tar", "-xf", tarball, "--strip-components=1", cwd=source)

    install(source, prefix)
    shutil.rmtree(source)

    assert_does_the_main_job(cluster, prefix, prefix / "etc/reapd/reapd.conf")
