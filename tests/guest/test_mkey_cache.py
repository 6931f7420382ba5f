# SPDX-License-Identifier: GPL-2.0-or-later
"""The mkey cache, as the device sees it, and when CREATE_MKEY fails."""

import contextlib
import errno
import json

import pytest

from support.mkeys import (DEBUGFS, NO_KEYS, PAGE, REFUSAL, WRITABLE, Access,
                           Shell, assert_stock_agrees, counting,
                           drop_idle_keys, has_cache_files, read, table,
                           tracing, write)

# Each round takes two keys.  Larger MRs would choose their entry by how
# contiguous their pages happen to be.
WRITE = "loopback-write -s 4096"


def cost(guest, command):
    """Return how many CREATE_MKEYs and how many UMRs a command causes."""
    with counting(guest) as spent:
        guest.run(command)
    return spent["CREATE_MKEY"], spent["UMR"]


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
    if driver == "mlx5" and has_cache_files(guest):
        # It sheds returned keys unless it has stocked up in the last 300 s.
        write(guest, "limit", 0)
        write(guest, "limit", 1)
    drop_idle_keys(guest)
    return guest


@pytest.fixture
def warm_guest(guest):
    """mlx5_ib stocks nothing for a virtual function until it is told to."""
    if has_cache_files(guest) and not read(guest, "limit"):
        write(guest, "limit", 16)
    return guest


vcx_only = pytest.mark.parametrize("driver", ["vcx"])


def test_hits_cost_no_command(warm_guest):
    # mlx5_ib sets up its UMR queue at the first registration.
    warm_guest.run(WRITE)
    assert cost(warm_guest, f"{WRITE} -n 25") == (0, 100)


def test_cold_cache_keeps_returned_keys(cold_guest):
    assert not any(key["free"] for key in cold_guest.mkeys())
    has_files = has_cache_files(cold_guest)
    misses = has_files and read(cold_guest, "miss")

    created, _ = cost(cold_guest, f"{WRITE} -n 25")
    if cold_guest.has_oldest_mlx5_ib:
        # Known of it: with a limit of 0 it does not use its cache at all.
        assert created == 50
        return
    assert created == 2 == sum(key["free"] for key in cold_guest.mkeys())
    if has_files:
        assert read(cold_guest, "miss") == misses + 2
        assert read(cold_guest, "cur") == 2


def test_cache_off_creates_every_key(shared_guest):
    guest = shared_guest(driver="vcx", mkey_cache="off")
    keys = guest.mkeys()

    assert cost(guest, f"{WRITE} -n 25") == (50, 0)
    assert guest.mkeys() == keys
    assert not any(key["free"] for key in keys)


def test_stock_rides_out_failures(warm_guest):
    guest = warm_guest
    if not has_cache_files(guest):
        guest.run(WRITE)
    guest.add_fault(NO_KEYS)
    guest.run(f"{WRITE} -n 25")
    assert guest.faults()[0]["fired"] == 0


def test_empty_cache_gives_eagain_until_cleared(cold_guest):
    cold_guest.expect_kernel(REFUSAL, required=False)
    cold_guest.add_fault(NO_KEYS)

    result = cold_guest.run(WRITE, check=False)
    assert (result.status, result.stderr) == (
        1, "loopback-write: ibv_reg_mr: Resource temporarily unavailable\n")
    assert cold_guest.faults()[0]["fired"] == 1

    cold_guest.clear_faults()
    cold_guest.run(WRITE)


@vcx_only
def test_refill_resumes_by_itself(cold_guest):
    cold_guest.expect_kernel(REFUSAL, required=False)
    write(cold_guest, "limit", 2)
    write(cold_guest, "size", 2)
    cold_guest.add_fault(NO_KEYS)

    with tracing(cold_guest) as events, holding_regions(cold_guest):
        cold_guest.wait_until(lambda: cold_guest.faults()[0]["fired"])
        assert read(cold_guest, "cur") == 0
        cold_guest.clear_faults()
        cold_guest.wait_until(lambda: read(cold_guest, "cur") == 4)
    assert any(name == "cache_back_off" and fields["msecs"]
               for name, fields in events)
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


@vcx_only
def test_tracepoints_and_table_tell_what_happened(cold_guest):
    def row():
        return next(row for row in table(cold_guest) if row["ndescs"] == 4)

    cold_guest.expect_kernel(REFUSAL, required=False)
    shell, before = Shell(cold_guest), row()
    with tracing(cold_guest) as events:
        cold_guest.add_fault(f"{NO_KEYS},count=1")
        assert not shell.reserve()[0].succeeds("register", WRITABLE, PAGE)
        first = shell.register().free().key
        second = shell.register(access=WRITABLE | Access.ATOMIC)
        assert row() == before | {
            "ats": 0, "mode": "mtt", "access": 0, "kind": "persistent",
            "limit": 0, "idle": 0, "in_use": 1, "hits": before["hits"] + 1,
            "misses": before["misses"] + 2, "failures": before["failures"] + 1}
        second = second.free().key
        write(cold_guest, "limit", 0)

    assert [(name, fields["mkey"], fields["err"]) for name, fields in events
            if name != "cache_back_off"] == [
        ("cache_create", 0, -errno.EAGAIN), ("cache_miss", 0, -errno.EAGAIN),
        *((name, first, 0) for name in
          ("cache_create", "cache_miss", "umr", "umr", "cache_put")),
        *((name, second, 0) for name in
          ("cache_hit", "umr", "umr", "cache_put", "cache_destroy"))]
    assert cold_guest.run(f"stat -c %a {DEBUGFS}/mr_cache_entries").stdout \
        == "444\n"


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
