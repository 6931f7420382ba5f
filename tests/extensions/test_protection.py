# SPDX-License-Identifier: GPL-2.0-or-later
"""NVMe over RDMA with T10 protection information."""

import pytest

from support.nvme import CONNECT, NAME, UNEXPORT, export

DISK = "/dev/nvme0n1"
BLOCK = 512
CHECK_GUARD = 1 << 28
WRONG_GUARD = r"^vcx: QP 0x\w+: block 0 of key 0x\w+ has a wrong guard"

# scsi_debug is a disk in memory that stores and checks the fields.
START_TARGET = """
modprobe -a nvmet-rdma sd_mod
modprobe scsi_debug dev_size_mb=8 dif=1 dix=1
until [ -b /dev/sda ]; do sleep 0.1; done
""" + export("/dev/sda", "echo 1 > attr_pi_enable", "echo 1 > param_pi_enable")
STOP_TARGET = UNEXPORT + "rmmod nvmet-rdma scsi_debug"
READ = f"dd if={DISK} bs=64k count=16 iflag=direct"


@pytest.fixture
def host(pair):
    host, target = pair
    target.expect_kernel("trim poll_queues|Power-on or device reset",
                         required=False)
    target.run(START_TARGET)
    host.run(f"modprobe nvme-rdma; {CONNECT}", env={"VCX_ADDR": target.addr})
    host.wait_until(f"test -b {DISK}")
    host.run(f"""
        head -c 1M /dev/urandom > /tmp/data
        dd if=/tmp/data of={DISK} bs=256k oflag=direct""")
    yield host
    host.run(f"nvme disconnect -n {NAME}")
    target.run(STOP_TARGET)


def test_kernel_checks_what_it_reads(host, pair):
    assert host.run("cd /sys/block/nvme0n1/integrity; cat format read_verify "
                    "write_generate").stdout.split() \
        == ["T10-DIF-TYPE1-CRC", "1", "1"]
    host.run(f"{READ} | cmp - /tmp/data")
    for node in pair:
        assert "memory t10dif/512, wire t10dif/512" in {
            key.get("signature") for key in node.mkeys()}


def test_block_with_a_wrong_guard(host, pair):
    for node in pair:
        node.expect_qemu(WRONG_GUARD, required=node is host)
        node.expect_kernel("CQN: .* Got SIGERR|PI error", required=False)
    done = host.run(f"""
        printf '\\1\\2\\0\\0\\0\\0\\0\\0' > /tmp/field
        head -c {BLOCK} /dev/zero > /tmp/block
        nvme io-passthru {DISK} --write --opcode 1 --namespace-id 1 \\
            --input-file /tmp/block --data-len {BLOCK} --metadata /tmp/field \\
            --metadata-len 8 --cdw12 {CHECK_GUARD}
        """, check=False)
    assert "Guard Check Error" in done.stderr + done.stdout
    host.run(f"{READ} | cmp - /tmp/data")


@pytest.mark.parametrize("side", ["client", "server"])
def test_block_that_a_rule_corrupts(host, pair, side):
    node = getattr(pair, side)
    # Without a count, since the kernel tries again.
    node.add_fault("block,after=200")
    node.expect_kernel("Got SIGERR|PI error")
    host.expect_kernel(r"I/O Error \(sct 0x2 / sc 0x82\)|protection error")
    done = host.run(f"{READ} of=/dev/null", check=False)
    assert "Invalid or incomplete multibyte" in done.stderr
    node.clear_faults()
    host.run(f"{READ} | cmp - /tmp/data")
