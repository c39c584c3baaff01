"""What docs/operations.md promises about a full disk."""

import resource

from support import ini, wait_until
from support.prometheus import Scrape, fetch, metrics_address


def test_the_alert_about_a_full_disk_does_not_wait_for_the_disk(cluster, reapd, receiver):
    def limit_files(size):
        resource.prlimit(reapd.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    hook = ini.section("Notify hook", Type="webhook", URL=receiver.url + "/hook")
    reapd.start(ini.daemon(MetricsListen="127.0.0.1:0") + hook + ini.stuck_pods())
    readiness = f"http://{metrics_address(reapd)}/readyz"
    limit_files(4000)
    stuck = cluster.stuck_pod("shop/api")

    [body] = wait_until(lambda: receiver.accepted("/hook"))
    assert [notice["alert"] for notice in body["notices"]] == ["store-trouble"]
    assert fetch(readiness) == (503, "the database cannot be written\n")
    assert Scrape(reapd).value("reapd_store_writable") == 0
    assert stuck.exists()

    limit_files(resource.RLIM_INFINITY)
    wait_until(lambda: not stuck.exists() and fetch(readiness)[0] == 200)
