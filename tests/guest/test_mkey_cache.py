# SPDX-License-Identifier: GPL-2.0-or-later
"""The mkey cache, as the device sees it, and when CREATE_MKEY fails."""

import contextlib
import json

import pytest

DEBUGFS = "/sys/kernel/debug/mlx5/*"
# Each round takes two keys.  Larger MRs would choose their entry by how
# contiguous their pages happen to be.
WRITE = "loopback-write -s 4096"
ENTRY = f"{DEBUGFS}/mr_cache/2"
NO_KEYS = "cmd=CREATE_MKEY,status=no-resources,syndrome=0x2aac7c"
REFUSAL = r"CREATE_MKEY.*failed.*0x2aac7c"


def cost(guest, command):
    """Return how many CREATE_MKEYs and how many UMRs a command causes."""
    before = guest.counts()
    guest.run(command)
    after = guest.counts()
    return tuple(after.get(name, 0) - before.get(name, 0)
                 for name in ("CREATE_MKEY", "UMR"))


def read(guest, name):
    return int(guest.run(f"cat {ENTRY}/{name}").stdout)


def write(guest, name, value, check=True):
    return guest.run(f"tee {ENTRY}/{name}", stdin=f"{value}\n", check=check)


def table(guest):
    head, *rows = (line.split() for line in guest.run(
        f"cat {DEBUGFS}/mr_cache_entries").stdout.splitlines())
    return [dict(zip(head, row)) for row in rows]


def assert_stock_agrees(guest):
    """Every disabled key of the device is in the cache, and none is lent."""
    rows = table(guest)
    assert not any(int(row["in_use"]) for row in rows)
    assert sum(int(row["idle"]) for row in rows) \
        == sum(key["free"] for key in guest.mkeys())


@contextlib.contextmanager
def holding_regions(guest, command=WRITE):
    """Yield the two keys of a loopback-write that is waiting."""
    job = guest.start(f"{command} -w")
    match = job.wait_for_output(r"holding keys (\w+) and (\w+) ")
    yield [int(key, 16) for key in match.groups()]
    job.wait()


@pytest.fixture
def cold_guest(shared_guest, driver):
    """A guest with no idle key, whatever earlier tests have returned."""
    guest = shared_guest(driver=driver, mkey_cache="cold")
    guest.run(f"echo 0 | tee {DEBUGFS}/mr_cache/*/limit")
    return guest


vcx_only = pytest.mark.parametrize("driver", ["vcx"])


def test_hits_cost_no_command(guest):
    # mlx5_ib sets up its UMR queue at the first registration.
    guest.run(WRITE)
    assert cost(guest, f"{WRITE} -n 25") == (0, 100)


def test_cold_cache_keeps_returned_keys(cold_guest):
    assert not any(key["free"] for key in cold_guest.mkeys())
    misses = read(cold_guest, "miss")

    created, _ = cost(cold_guest, f"{WRITE} -n 25")
    assert created == 2
    assert read(cold_guest, "miss") == misses + 2
    assert read(cold_guest, "cur") == 2


def test_cache_off_creates_every_key(shared_guest):
    guest = shared_guest(driver="vcx", mkey_cache="off")
    keys = guest.mkeys()

    assert cost(guest, f"{WRITE} -n 25") == (50, 0)
    assert guest.mkeys() == keys
    assert not any(key["free"] for key in keys)


def test_stock_rides_out_failures(guest):
    guest.add_fault(NO_KEYS)
    guest.run(f"{WRITE} -n 25")
    assert guest.faults()[0]["fired"] == 0


def test_empty_cache_gives_eagain_until_cleared(cold_guest):
    cold_guest.expect_kernel(REFUSAL)
    cold_guest.add_fault(NO_KEYS)

    result = cold_guest.run(WRITE, check=False)
    assert (result.status, result.stderr) == (
        1, "loopback-write: ibv_reg_mr: Resource temporarily unavailable\n")
    assert cold_guest.faults()[0]["fired"] == 1

    cold_guest.clear_faults()
    cold_guest.run(WRITE)


@vcx_only
def test_idle_keys_are_given_back_for_one_retry(cold_guest):
    cold_guest.expect_kernel(REFUSAL)
    cold_guest.run("verbs-test table_sizes")
    write(cold_guest, "limit", 0)
    destroyed = cold_guest.counts().get("DESTROY_MKEY", 0)
    idle = sum(key["free"] for key in cold_guest.mkeys())
    assert idle > 8

    cold_guest.add_fault(f"{NO_KEYS},count=1")
    cold_guest.run(WRITE)
    assert cold_guest.counts()["DESTROY_MKEY"] == destroyed + 8

    write(cold_guest, "limit", 0)
    cold_guest.add_fault(NO_KEYS)
    assert cold_guest.run(WRITE, check=False).status == 1
    assert cold_guest.faults()[-1]["fired"] == 2
    assert_stock_agrees(cold_guest)


@vcx_only
def test_refill_waits_for_the_low_mark(cold_guest):
    write(cold_guest, "limit", 3)
    assert read(cold_guest, "cur") == 6

    with holding_regions(cold_guest):
        assert (read(cold_guest, "cur"), read(cold_guest, "size")) == (4, 6)
        with holding_regions(cold_guest):
            cold_guest.wait_until(lambda: read(cold_guest, "cur") == 6)
    assert read(cold_guest, "cur") == 10
    assert_stock_agrees(cold_guest)


@vcx_only
def test_refill_resumes_by_itself(cold_guest):
    cold_guest.expect_kernel(REFUSAL)
    write(cold_guest, "limit", 2)
    write(cold_guest, "size", 2)
    cold_guest.add_fault(NO_KEYS)

    with holding_regions(cold_guest):
        cold_guest.wait_until(lambda: cold_guest.faults()[0]["fired"])
        assert read(cold_guest, "cur") == 0
        cold_guest.clear_faults()
        cold_guest.wait_until(lambda: read(cold_guest, "cur") == 4)
    assert_stock_agrees(cold_guest)


@vcx_only
def test_debugfs_refuses_bad_values(cold_guest):
    write(cold_guest, "limit", 2)
    for name, value in ("size", 1), ("size", 5), ("limit", 2**32), \
            ("limit", "many"):
        assert "Invalid argument" in write(cold_guest, name, value,
                                           check=False).stderr
    assert (read(cold_guest, "limit"), read(cold_guest, "cur")) == (2, 4)


@vcx_only
def test_shrinker_takes_keys_down_to_the_low_mark(cold_guest):
    write(cold_guest, "limit", 100)

    def shrunk():
        cold_guest.run("echo 2 > /proc/sys/vm/drop_caches")
        return read(cold_guest, "cur") == 100

    cold_guest.wait_until(shrunk)
    assert_stock_agrees(cold_guest)


def test_disabled_keys_are_in_no_users_pd(guest):
    with holding_regions(guest) as keys:
        user_pd = {key["pd"] for key in guest.mkeys() if key["key"] in keys}
    disabled_pds = {key["pd"] for key in guest.mkeys() if key["free"]}

    assert len(user_pd) == len(disabled_pds) == 1
    assert user_pd != disabled_pds


@pytest.mark.parametrize("size", [1, 5 * 4096, 128 << 10, 6 << 20])
@pytest.mark.parametrize("mode", ["warm", "off"])
def test_restrack_agrees_with_the_device(shared_guest, mode, size):
    settings = {} if mode == "warm" else {"mkey_cache": mode}
    guest = shared_guest(driver="vcx", **settings)

    with holding_regions(guest, f"loopback-write -s {size}") as keys:
        device = {key["key"]: key for key in guest.mkeys()}
        regions = json.loads(guest.run("rdma -j -dd resource show mr").stdout)

    assert sorted(int(mr["lkey"], 16) for mr in regions) == sorted(keys)
    for mr in regions:
        key = device[int(mr["lkey"], 16)]
        for field in "pbl_hop_num", "ba_pg_shift", "buf_pg_shift":
            assert mr[f"drv_{field}"] == key[field.replace("_", "-")]
        assert mr["drv_descs_used"] <= mr["drv_descs_max"] <= key["capacity"]
        assert mr["drv_cached"] == (mode == "warm")
