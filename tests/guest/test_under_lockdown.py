# SPDX-License-Identifier: GPL-2.0-or-later
"""What kernel lockdown leaves of the cache's debugfs files."""

from support.mkeys import DEBUGFS, assert_stock_agrees, table


def test_table_stays_readable(debug_guest):
    guest = debug_guest
    guest.run("loopback-write")
    guest.reusable = False
    guest.run("mount -t securityfs security /sys/kernel/security; "
              "echo integrity > /sys/kernel/security/lockdown")

    refused = guest.run(f"cat {DEBUGFS}/mr_cache/2/size", check=False)
    assert "Operation not permitted" in refused.stderr
    assert any(row["idle"] for row in table(guest))
    assert_stock_agrees(guest)
