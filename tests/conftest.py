# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures that give a test a guest, and the run's last line."""

import pytest

from harness import start_guests
from mkeys import scenario_guest

GUESTS = pytest.StashKey[list]()
PASSED = pytest.StashKey[bool]()


@pytest.fixture(scope="session")
def running_guests():
    guests = {}
    yield guests
    for each in guests.values():
        each.close()


@pytest.fixture
def shared_guest(request, running_guests, tmp_path_factory):
    """Return the guest that all tests asking for these settings share."""
    used = {}

    def get(**settings):
        key = repr(sorted(settings.items()))
        if key not in running_guests:
            running_guests[key] = start_guests(
                tmp_path_factory.mktemp("guest"), **settings)
        used[key] = running_guests[key]
        request.node.stash.setdefault(GUESTS, []).append(used[key])
        return used[key]

    yield get
    for key, each in used.items():
        # After a failure its state is unknown, so the next test boots anew.
        del running_guests[key]
        each.print_logs()
        try:
            if request.node.stash.get(PASSED, False) and each.reusable:
                each.tidy()
                running_guests[key] = each
        finally:
            if key not in running_guests:
                each.close()


@pytest.fixture(params=["vcx", "mlx5"])
def driver(request):
    return request.param


@pytest.fixture
def guest(shared_guest, driver):
    """The shared guest of each driver in turn."""
    return shared_guest(driver=driver)


@pytest.fixture
def vcx_guest(shared_guest):
    return shared_guest(driver="vcx")


@pytest.fixture
def mlx5_guest(shared_guest):
    return shared_guest(driver="mlx5")


@pytest.fixture
def frail_guest(shared_guest, driver):
    """For each driver, one whose adapter is slow, small and can be pulled."""
    return shared_guest(
        driver=driver, mkey_cache="cold",
        qemu_args=["-device", "pcie-root-port,id=bay"],
        device={"bus": "bay", "firmware-timing": "card", "max-qps": "50",
                "max-cqs": "100", "max-mkeys": "6400",
                "command-timeout-ms": "5000"})


@pytest.fixture
def debug_guest(shared_guest):
    """vcx_ib with a cold cache, on the debug kernel."""
    return scenario_guest(shared_guest, kernel="debug")


@pytest.fixture
def boot(request, tmp_path_factory):
    """Boot a guest for this test alone, given fields of Machine."""
    def start(**settings):
        own = start_guests(tmp_path_factory.mktemp("guest"), **settings)
        request.addfinalizer(own.close)
        request.addfinalizer(own.print_logs)
        request.node.stash.setdefault(GUESTS, []).append(own)
        return own

    return start


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The guest suite takes about as long as the others together."""
    if config.pluginmanager.has_plugin("xdist.plugin"):
        for item in items:
            lane = "guest" if item.path.parent.name == "guest" else "others"
            item.add_marker(pytest.mark.xdist_group(lane))


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """Runs after a test's body has succeeded, and may still fail it."""
    problems = [problem for each in item.stash.get(GUESTS, [])
                for problem in each.problems()]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    item.stash[PASSED] = True


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")

    def count(*outcomes):
        return sum(len(reporter.stats.get(each, [])) for each in outcomes)

    if reporter and not hasattr(config, "workerinput"):
        print(f"{count('passed')} passed, "
              f"{count('failed', 'error', 'xpassed')} failed, "
              f"{count('skipped', 'xfailed')} skipped")
