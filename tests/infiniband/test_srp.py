# SPDX-License-Identifier: GPL-2.0-or-later
"""srp_daemon finds a target through the subnet administrator, and logs in."""

from support.storage import (GUID, STOP_SRP, connections, copy_and_compare,
                             start_srp_target)


def test_srp_daemon(apart):
    host, target = apart
    start_srp_target(target, host)
    guid = target.run(GUID).stdout.strip()
    host.run("modprobe -a sd_mod ib_srp")
    # OpenSM has to learn first that the port now manages a device.
    host.wait_until(f"ibsrpdm -c | grep id_ext={guid}")

    host.run("srp_daemon -e -o -i $VCX_DEV -p 1")
    host.wait_until("test -b /dev/sda")
    copy_and_compare(host, "/dev/sda", target, "/tmp/disk")
    assert connections(host) == connections(target) == 1

    host.run("rmmod ib_srp")
    target.run(STOP_SRP)
    assert not connections(host) and not connections(target)
