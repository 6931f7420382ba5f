# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot of the newest kernel.  VCX_TEST_KERNEL=newest does the rest."""

from vcxlib.build.ingredients import guest_root, newest_root

# They reach all that guest-driver/probes.c makes differ.
CASES = ["table_sizes", "vcx_dmabuf", "cq_of_64_byte_entries_is_resized",
         "paged_on_both_sides"]


def test_both_drivers_work(boot):
    guest = boot(driver="vcx", kernel="newest", mkey_cache="cold")
    release = guest.run("uname -r").stdout.strip()
    assert release == newest_root().release != guest_root().release

    guest.expect_qemu(r"^vcx: QP 0x")
    guest.run(["verbs-test", *CASES])

    guest.run("rmmod vcx_ib; modprobe mlx5_ib")
    guest.wait_until("grep -q ffff /sys/class/infiniband/mlx5_0/ports/1/gids/"
                     f"{guest.gid}")
    guest.run("loopback-write", env={"VCX_DEV": "mlx5_0"})
