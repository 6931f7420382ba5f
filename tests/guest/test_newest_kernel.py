# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot of the newest kernel.  VCX_TEST_KERNEL=newest does the rest."""

from pathlib import Path

from support.cases import CASES, FREE, no_page, run_cases
from support.mkeys import assert_stock_agrees
from vcxlib.build import steps
from vcxlib.build.ingredients import guest_root, newest_root
from vcxlib.build.paths import BUILD

# They reach all that guest-driver/probes.c makes differ, which for paging is
# a half of odp_pages.c.
DIFFERING = ["table_sizes", "vcx_dmabuf", "cq_of_64_byte_entries_is_resized",
             *(name for name in CASES if "paged" in name)]


def check_device_follows_its_function(guest):
    reload = "devlink {} dev reload pci/$(ls /sys/kernel/debug/mlx5) netns {}"
    guest.run("rdma system set netns exclusive; ip netns add away; "
              + reload.format("", "away"))
    guest.wait_until("ip netns exec away rdma dev | grep -q vcx_")
    assert not guest.run("rdma dev").stdout
    guest.run(reload.format("-N away", 1))
    guest.wait_for_rdma()


def test_both_drivers_work(boot):
    """The IOMMU shows up a page that is used after its unmapping."""
    guest = boot(driver="vcx", kernel="newest", mkey_cache="cold", iommu=True)
    release = guest.run("uname -r").stdout.strip()
    assert release == newest_root().release != guest_root().release

    run_cases(guest, *DIFFERING)
    # It takes pages, and then the MR, away from under a write.
    guest.expect_qemu(f"WRITE: ({no_page('writable')}|{FREE})$",
                      required=False)
    assert "verified 2" in guest.run("paging-race 2 1").stdout
    assert_stock_agrees(guest)
    check_device_follows_its_function(guest)

    guest.run("rmmod vcx_ib; modprobe mlx5_ib")
    guest.wait_until("grep -q ffff /sys/class/infiniband/mlx5_0/ports/1/gids/"
                     f"{guest.gid}")
    guest.run("loopback-write", env={"VCX_DEV": "mlx5_0"})


def test_builds_if_the_kernel_has_kunit():
    """Debian's has not, so its headers are told that it has."""
    def build(*options):
        steps.kbuild(folder, "CONFIG_KUNIT=m", "KBUILD_MODPOST_WARN=1",
                     "KCPPFLAGS=-DCONFIG_KUNIT_MODULE", *options,
                     kernel="newest")
        return {Path(name).stem
                for name in (folder / "modules.order").read_text().split()}

    folder = BUILD / "newest-module-with-kunit"
    assert build() == {"vcx_ib"}
    assert build("VCX_TESTS=y") > {"vcx_ib", "vcx_ib_test"}
