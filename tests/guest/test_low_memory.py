# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache while allocations fail, on the debug kernel."""

import pytest

from support.debug_kernel import called_by, failing, not_within
from support.mkeys import (Refused, Shell, age, assert_stock_agrees,
                           bring_to_rest, table)


def total(guest, column):
    return sum(row[column] for row in table(guest))


def test_double_count(debug_guest):
    """Returning a key takes no memory, so it cannot fail half-way."""
    guest = debug_guest
    bring_to_rest(guest)
    shell = Shell(guest)
    pinned = shell.pinned_kib()
    # More than fit in an entry's first stack.
    regions = [shell.register() for _ in range(20)]
    idle, keys = total(guest, "idle"), len(guest.mkeys())
    assert total(guest, "in_use") == 20

    with failing(guest, "failslab", **called_by(guest, "vcx_ib")):
        with pytest.raises(Refused, match="ENOMEM"):
            shell.register()
        for region in regions:
            region.free()
    assert total(guest, "idle") == idle + 20
    assert len(guest.mkeys()) == keys
    assert shell.pinned_kib() == pinned
    assert_stock_agrees(guest)
    shell.close()


def test_ageing_without_memory(debug_guest):
    guest = debug_guest
    guest.expect_kernel("vcx_ib: cannot destroy key 0x[0-9a-f]+: -12")
    age(guest, passes=2)
    shell = Shell(guest)
    for region in [shell.register() for _ in range(20)]:
        region.free()
    shell.close()
    age(guest)
    idle = total(guest, "idle")
    # Opening the debugfs file must still work.
    in_driver = called_by(guest, "vcx_ib") | not_within("simple_attr_open")

    with failing(guest, "failslab", **in_driver):
        age(guest)
    assert total(guest, "idle") == idle > 0

    with failing(guest, "failslab", interval=5, **in_driver):
        age(guest)
    assert 0 < total(guest, "idle") < idle
    assert_stock_agrees(guest)

    age(guest)
    assert not any(key["free"] for key in guest.mkeys())
    assert_stock_agrees(guest)
