# SPDX-License-Identifier: GPL-2.0-or-later
"""Adapters whose UMR can do less.  test_scenarios.py has one more, and ATS."""

import pytest

from support import mkeys
from support.harness import ALWAYS_DEVICE
from support.mkeys import (DEBUGFS, MIB, PAGE, RELAXED, WRITABLE, Access,
                           Shell, counting, stock)


def without(*features):
    return {"profile": "generic"} | {f"umr-{feature}": "off"
                                     for feature in features}


@pytest.fixture
def shell(shared_guest):
    """Its adapter's UMR can do everything."""
    settings = {"device": without()} if ALWAYS_DEVICE else {}
    return Shell(shared_guest(driver="vcx", **settings))


def test_full_umr_changes_every_right_in_place(shell):
    region = shell.register()
    assert region.keeps_key("rights", RELAXED | Access.ATOMIC)

    key = region.in_device()
    assert key["relaxed-read"] and key["relaxed-write"]
    assert "atomic" in key["access"]


def test_dmabuf_without_ats(shell):
    region = shell.register(PAGE, RELAXED, "dmabuf")
    assert region.is_writable() and not region.in_device()["ats"]


def test_key_is_kept_while_its_table_suffices(shell):
    region = shell.register(PAGE)
    assert region.move(2 * MIB, "huge") and region.is_writable()
    assert region.move(4 * PAGE) and region.is_writable()
    assert not region.move(64 * MIB, "huge") and region.is_writable()


def check_fixed_right(shell, right, is_set):
    region = shell.register(PAGE, WRITABLE | right).free()
    region = shell.register(PAGE, WRITABLE | right)
    assert is_set(region.in_device())
    assert region.keeps_key("rights", Access.LOCAL_WRITE | right)
    assert region.move(2 * PAGE) and is_set(region.in_device())

    assert not region.keeps_key("rights", WRITABLE)
    assert not is_set(region.in_device()) and region.is_writable()
    region.free()
    assert stock(shell.guest)[0, right, 4] == 1


def check_short_offset(shell):
    """UMR loads 65,536 pages.  It can still change the rights to more."""
    for size, commands in (256 * MIB, 0), (256 * MIB + PAGE, 1):
        with counting(shell.guest) as spent:
            region = shell.register(size, Access.LOCAL_WRITE, "skewed")
        assert (spent["UMR"] == 0) == commands
        assert region.keeps_key("rights", WRITABLE) and region.is_writable()
        with counting(shell.guest) as spent:
            region.free()
        assert spent["DESTROY_MKEY"] == commands
    assert max(row["ndescs"] for row in mkeys.table(shell.guest)) == 1 << 16


def test_fixed_rights_and_short_offset(boot):
    guest = boot(driver="vcx", mkey_cache="cold",
                 device=without("atomic", "relaxed-read", "extended-offset")
                 | {"max-page-shift": "16"})
    shell = Shell(guest)

    huge = shell.register(2 * MIB, memory="huge")
    assert huge.in_device()["buf-pg-shift"] == 16 and huge.is_writable()

    check_fixed_right(shell, Access.ATOMIC,
                      lambda key: "atomic" in key["access"])
    check_fixed_right(shell, Access.RELAXED,
                      lambda key: key["relaxed-read"] and key["relaxed-write"])
    check_short_offset(shell)
    shell.close()
    guest.run("verbs-test atomics")

    # Lockdown cannot be undone, so it shares this boot.
    guest.run("mount -t securityfs none /sys/kernel/security; "
              "echo integrity > /sys/kernel/security/lockdown")
    assert guest.run(f"cat {DEBUGFS}/mr_cache/2/size", check=False).status
    mkeys.assert_stock_agrees(guest)


def test_fixed_page_size(boot):
    """There is no cache, but a key can take other pages of its own size."""
    guest = boot(driver="vcx", device=without("page-size"))
    assert mkeys.table(guest) == []
    assert "MEM_MGT_EXTENSIONS" not in guest.run("ibv_devinfo -v").stdout
    shell = Shell(guest)

    with counting(guest) as spent:
        small = shell.register(600 * PAGE, Access.LOCAL_WRITE, "skewed")
    assert (spent["CREATE_MKEY"], spent["UMR"]) == (1, 0)
    assert small.keeps_key("rights", WRITABLE) and small.is_writable()
    assert small.move(2 * MIB, "huge") and small.is_writable()
    assert small.in_device()["buf-pg-shift"] == 12

    huge = shell.register(2 * MIB, memory="huge")
    assert huge.move(2 * MIB, "huge") and huge.is_writable()
    assert not huge.move(PAGE) and huge.is_writable()

    shell.close()
    mkeys.assert_stock_agrees(guest)
