import contextlib

import pytest
from admin_host import ADDRESS, machine

from support.cluster import Cluster
from support.control_plane import ControlPlane


@pytest.fixture
def prod():
    """With every controller, on an address that the machines reach."""
    machine("network")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAB_ADDRESS", ADDRESS)
        plane = ControlPlane("all")
    with contextlib.closing(plane):
        yield Cluster(plane)
