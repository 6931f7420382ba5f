# SPDX-License-Identifier: GPL-2.0-or-later
"""srp_daemon finds a target through the subnet administrator, and logs in."""

from support.storage import GUID, start_srp_target, use_srp_and_stop


def test_srp_daemon(apart):
    host, target = apart
    start_srp_target(target, host)
    guid = target.run(GUID).stdout.strip()
    host.run("modprobe -a sd_mod ib_srp")
    # OpenSM has to learn first that the port now manages a device.
    host.wait_until(f"ibsrpdm -c | grep id_ext={guid}")

    host.run("srp_daemon -e -o -i $VCX_DEV -p 1")
    use_srp_and_stop(host, target)
