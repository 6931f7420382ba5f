# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's NVMe over RDMA, between two guests."""

from support.nvme import CONNECT, NAME, START_TARGET, STOP_TARGET


def test_write_and_read_back(apart):
    host, target = apart
    target.run(START_TARGET)
    host.run("modprobe nvme-rdma")
    # The second must not trip over what is left of the first connection.
    for _ in range(2):
        assert NAME in host.run(
            f"nvme discover -t rdma -a {target.addr} -s 4420").stdout

    host.run(CONNECT, env={"VCX_ADDR": target.addr})
    host.wait_until("test -b /dev/nvme0n1")
    umrs = host.counts()["UMR"]
    digest = host.run("""
        head -c 8M /dev/urandom > /tmp/data
        dd if=/tmp/data of=/dev/nvme0n1 bs=1M oflag=direct conv=fsync
        dd if=/dev/nvme0n1 bs=64k count=128 iflag=direct | cmp - /tmp/data
        md5sum < /tmp/data""").stdout
    assert host.counts()["UMR"] >= umrs + 128
    assert target.run("md5sum < /tmp/disk").stdout == digest

    host.run(f"nvme disconnect -n {NAME}")
    target.run(STOP_TARGET)
