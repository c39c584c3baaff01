"""From the previous release to this one, under real systemd, by the steps in CHANGELOG.md. One story for each kind of
package: each test starts where the one before ended."""

import os
from types import SimpleNamespace

import pytest
from admin_host import booted_host, reachable_cluster, released

from support import ini
from support.control_plane import ControlPlane
from support.release import within

PREVIOUS, CURRENT = "MACHINE_PREVIOUS_RELEASE", "MACHINE_RELEASE"
CONFIG = "/etc/reapd/reapd.conf"
ENROLL = "reapctl enroll prod --kubeconfig /root/admin.conf"


class PlaneWithoutReapd(ControlPlane):
    def prepare(self):
        """Today's admission policy would confine the account that the previous release makes."""
        self.reapd_kubeconfig = None


def install_deb(host, release):
    host.apt_install("previous" if release == PREVIOUS else "reapd", released("reapd_*.deb", release))


def install_rpm(host, release):
    """Debian's rpm knows no other package, so apt installs the libraries."""
    host.write("/root/reapd.rpm", released(f"reapd-[0-9]*.{os.uname().machine}.rpm", release))
    host.run("rpm --nodeps --dbpath /var/lib/rpm --upgrade --oldpackage /root/reapd.rpm")


def version_of(release):
    return released("reapd_*.deb", release).name.split("_")[1]


def running_version(host):
    return host.run(f"/proc/{host.unit('MainPID')}/exe --version").split()[1]


@pytest.fixture(scope="module", params=["deb", "rpm"])
def story(request, tmp_path_factory):
    """The host, its cluster, and what one test leaves for the next."""
    directory = tmp_path_factory.mktemp("machine")
    with reachable_cluster("workload", PlaneWithoutReapd) as prod, booted_host(directory) as host:
        if request.param == "rpm":
            for downloads in ("rpm", "previous", "reapd"):
                host.apt_install(downloads)
        install = {"deb": install_deb, "rpm": install_rpm}[request.param]
        yield SimpleNamespace(host=host, prod=prod, install=lambda release: install(host, release))


@pytest.fixture
def host(story):
    yield story.host
    print(story.host.attempt("journalctl -u reapd -n 25")[1])


def held(host):
    return {each["name"] for each in host.reapctl("history --held")}


def pauses(host):
    [cluster] = host.reapctl("status")["clusters"]
    return [(each["namespace"], each["reason"]) for each in cluster["pauses"]]


def assert_history_is_whole(host, story):
    assert within(story.history, host.reapctl("history")[-len(story.history) :]) == story.history
    assert within(story.evidence, host.reapctl(f"show {story.stop_of_web}")["evidence"]) == story.evidence
    assert pauses(host) == [("frozen", "audit")]


def test_the_previous_release_runs_live(host, story):
    prod = story.prod
    story.install(PREVIOUS)
    host.write("/root/admin.conf", prod.admin_kubeconfig, mode="600")
    host.run(f"sed -i 's/^DryRun=yes/DryRun=no/; s/^#RestartThreshold=10/RestartThreshold=7/' {CONFIG}")
    story.web, story.cart, story.retired = (prod.deployment(f"shop/{name}", 3) for name in ("web", "cart", "retired"))
    story.books = prod.deployment("frozen/books").crash_loop()
    for workload in (story.web, story.cart, story.retired):
        workload.crash_loop(restarts=8).set_log("cannot reach the database\n")
    stuck = prod.stuck_pod("shop/stuck")
    host.write("/etc/reapd/reapd.conf.d/50-shop.conf", ini.crash_loop(MinFailing=0, Allow="shared-failure"))

    host.run(f"{ENROLL}; reapctl pause -n frozen --reason audit; systemctl enable --now reapd")

    host.wait(lambda: held(host) == {"web", "cart", "retired"} and not stuck.exists())
    host.wait(lambda: host.reapctl("history -n frozen --result withheld"))
    for workload in (story.web, story.cart, story.retired):
        workload.finish_terminating()
    assert running_version(host) == version_of(PREVIOUS) != version_of(CURRENT)
    host.run("systemctl stop reapd; cp -a /var/lib/reapd /root/state")
    # A record says whether its hold lasts, which the later tests change.
    story.history = [{key: each[key] for key in each if key != "held"} for each in host.reapctl("history")]
    story.config = host.run(f"cat {CONFIG}")
    [story.stop_of_web] = [
        each["id"] for each in host.reapctl("history deploy/web -n shop --action scale-down --result done")
    ]
    story.evidence = host.reapctl(f"show {story.stop_of_web}")["evidence"]
    assert story.evidence["containers"][0]["restarts"] == 8
    host.run("systemctl start reapd")
    host.wait_fresh("prod")


def test_the_new_program_checks_the_configuration_before_it_is_installed(host):
    host.write("/root/new.deb", released("reapd_*.deb"))

    host.run("dpkg-deb -x /root/new.deb /root/new; /root/new/usr/sbin/reapd --check-config")


def test_the_service_comes_back_with_its_configuration_and_history(host, story):
    story.install(CURRENT)

    host.wait(lambda: host.unit("ActiveState") == "active")
    assert running_version(host) == version_of(CURRENT)
    assert (host.unit("UnitFileState"), host.unit("NRestarts")) == ("enabled", "0")
    assert host.run(f"cat {CONFIG}") == story.config
    assert_history_is_whole(host, story)
    assert held(host) == {"web", "cart", "retired"}


def test_with_the_old_account_reapd_withholds_and_says_what_is_missing(host, story):
    story.api = story.prod.deployment("shop/api").crash_loop()

    [withheld, *_] = host.wait(lambda: host.reapctl("history deploy/api -n shop --result withheld"))

    checked = host.run("reapctl check", status=1)
    assert "reapctl enroll" in withheld["message"]
    assert "reapctl enroll" in checked and "may not list services" in checked
    assert "the account is not confined" in checked
    assert story.api.replicas() == 1


def test_with_the_old_account_an_old_hold_can_be_restored(host, story):
    host.run("reapctl restore deploy/cart -n shop")

    assert story.cart.replicas() == 3
    story.cart.healthy(since=0)


def test_the_copy_of_the_state_directory_leads_back_to_the_previous_release(host, story):
    story.api.healthy(since=0)
    host.run("systemctl stop reapd")
    story.install(PREVIOUS)
    host.run("systemctl start reapd", status=1)

    host.run("systemctl stop reapd; rm -r /var/lib/reapd; cp -a /root/state /var/lib/reapd; systemctl start reapd")

    host.wait(lambda: held(host) == {"web", "retired"})
    assert running_version(host) == version_of(PREVIOUS)
    assert_history_is_whole(host, story)


def test_a_workload_that_must_stay_stopped_is_released_before_the_first_start(host, story):
    host.run("systemctl stop reapd")
    story.install(CURRENT)
    assert host.unit("ActiveState") == "inactive"

    host.run("reapctl release deploy/retired -n shop; systemctl start reapd")

    assert held(host) == {"web"}
    assert host.run("find /var/lib/reapd ! -user reapd") == ""
    assert_history_is_whole(host, story)


def test_enrolling_again_grants_what_is_missing_and_confines_the_account(host, story):
    host.run(f"printf '[Repair default]\\nDryRun=yes\\n' >>{CONFIG}")
    story.search = story.prod.deployment("shop/search").crash_loop()
    host.wait(lambda: host.reapctl("history deploy/search -n shop --result withheld"))

    print(host.run(f"{ENROLL}; systemctl reload reapd"))

    host.wait(story.search.is_down)
    findings = host.reapctl("check")["findings"]
    assert {each["result"] for each in findings if each["check"] == "confinement"} == {"ok"}
    assert len(host.run("ls /etc/reapd/clusters").split()) == 1


def test_the_old_hold_is_retried_and_ends_by_itself(host, story):
    host.write("/etc/reapd/reapd.conf.d/60-quick.conf", ini.crash_loop(RetryAfter="5s", Probation="5s"))
    host.run("systemctl reload reapd")

    host.wait(lambda: story.web.replicas() == 1)
    story.web.healthy(since=0)

    host.wait(lambda: "web" not in held(host))
    assert (story.web.replicas(), story.web.marks()) == (3, {})
    assert (story.retired.replicas(), story.books.replicas()) == (0, 1)


def test_the_old_pause_can_be_ended(host, story):
    host.run("reapctl resume -n frozen")

    host.wait(lambda: "books" in held(host))
    assert pauses(host) == []
