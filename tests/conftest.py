"""Fixtures for the tests that drive the real programs against a real control plane."""

import contextlib
import os

import pytest

from support.cluster import Cluster
from support.control_plane import ControlPlane
from support.fence_agent import FenceAgent
from support.programs import Reapd
from support.proxy import FaultProxy
from support.receiver import Receiver
from support.relay import Relay

DAEMONS = pytest.StashKey[list]()


@pytest.fixture(scope="session")
def control_plane():
    """One for each pytest process. No controller in it judges nodes or removes their pods: tests decide that."""
    with contextlib.closing(ControlPlane()) as plane:
        yield plane


@pytest.fixture
def cluster(request):
    """An empty cluster."""
    if request.node.get_closest_marker("proxied"):
        return request.getfixturevalue("other_cluster")
    control_plane = request.getfixturevalue("control_plane")
    control_plane.wipe()
    return Cluster(control_plane)


@pytest.fixture(scope="session")
def other_control_plane():
    with contextlib.closing(ControlPlane(controllers=None)) as plane:
        yield plane


@pytest.fixture
def other_cluster(other_control_plane):
    """A second empty cluster, without controllers: it has pods and nodes, but workloads get no pods."""
    other_control_plane.wipe()
    return Cluster(other_control_plane)


@pytest.fixture
def private_cluster():
    """Makes clusters that a test may break, as with plane.stop_api(). Each costs several CPU seconds.

    `controllers` is "workload", "all" or None.
    """
    with contextlib.ExitStack() as planes:

        def make(controllers=None):
            return Cluster(planes.enter_context(contextlib.closing(ControlPlane(controllers))))

        yield make


@pytest.fixture
def make_reapd(request):
    """Makes installations of reapd: for a kubeconfig, or with no cluster. Each has its reapctl as `.ctl`."""
    made = request.node.stash[DAEMONS] = []
    with contextlib.ExitStack() as daemons:

        def make(kubeconfig=None):
            made.append(daemons.enter_context(contextlib.closing(Reapd(kubeconfig))))
            return made[-1]

        yield make


@pytest.fixture
def reapd(request, cluster, make_reapd):
    """Not yet started. The test fails if it crashes, upsets a sanitizer or does not exit with 0 on SIGTERM."""
    proxied = request.node.get_closest_marker("proxied")
    return make_reapd(request.getfixturevalue("proxy").kubeconfig() if proxied else cluster.kubeconfig)


@pytest.fixture
def reapctl(reapd):
    return reapd.ctl


@pytest.fixture
def make_proxy():
    """Makes fault proxies in front of a cluster."""
    with contextlib.ExitStack() as stack:
        yield lambda cluster, **options: stack.enter_context(contextlib.closing(FaultProxy(cluster.plane, **options)))


@pytest.fixture
def proxy(cluster, make_proxy):
    return make_proxy(cluster)


@pytest.fixture
def make_relay():
    """Makes TCP relays and tunnels in front of a cluster."""
    with contextlib.ExitStack() as stack:
        yield lambda cluster, **options: stack.enter_context(contextlib.closing(Relay(cluster.plane, **options)))


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver()) as server:
        yield server


@pytest.fixture
def agent(tmp_path):
    return FenceAgent(tmp_path)


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left with one of them at the end."""
    longest = ("test_packages.py", "test_install.py", "test_crashes.py", "test_demo.py")
    items.sort(key=lambda item: item.path.name not in longest)
    if os.geteuid() != 0:
        items[:] = [item for item in items if not item.get_closest_marker("needs_root")]


def pytest_terminal_summary(terminalreporter):
    if os.geteuid() != 0:
        terminalreporter.write_line("Without root, the tests that run programs as other users are left out.")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for daemon in item.stash.get(DAEMONS, []):
            report.sections.append(("reapd's log", daemon.log()[-20000:]))
