import pytest
from admin_host import reachable_cluster


@pytest.fixture
def prod():
    with reachable_cluster("all") as cluster:
        yield cluster
