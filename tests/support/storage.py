# SPDX-License-Identifier: GPL-2.0-or-later
"""An SRP target, and a check of storage that another guest serves."""

import json

DATA_MIB = 4

SRP_PORT = 5555
CONFIG = "/sys/kernel/config"
STORE = f"{CONFIG}/target/core/fileio_0/disk"
FABRIC = f"{CONFIG}/target/srpt"
# SRP names a port by its first GID, and a target's service by its GUID.
GID = "tr -d : < /sys/class/infiniband/$VCX_DEV/ports/1/gids/0"
GUID = "tr -d : < /sys/class/infiniband/$VCX_DEV/node_guid"
GROUP = f"{FABRIC}/0x$({GID})/tpgt_1"

START_SRP = f"""
mkdir -p /etc/target
modprobe -a target_core_file ib_srpt
mount -t configfs none {CONFIG}
mkdir -p {STORE} {FABRIC}
echo fd_dev_name=/tmp/disk,fd_dev_size={DATA_MIB << 20} > {STORE}/control
echo 1 > {STORE}/enable
echo {SRP_PORT} > {FABRIC}/discovery_auth/rdma_cm_port
mkdir -p {GROUP}/{{lun,acls/$INITIATOR}}/lun_0
cd {GROUP}
ln -s {STORE} lun/lun_0/disk
ln -s $PWD/lun/lun_0 acls/$INITIATOR/lun_0/disk
echo 1 > enable
"""
STOP_SRP = f"""
group={GROUP}
echo 0 > $group/enable
rm $group/acls/*/lun_0/disk $group/lun/lun_0/disk /tmp/disk
rmdir $group/acls/*/lun_0 $group/acls/* $group/lun/lun_0 $group
rmdir $(dirname $group) {FABRIC} {STORE} $(dirname {STORE})
umount {CONFIG}
rmmod ib_srpt
"""


def connections(guest):
    return sum(qp["type"] == "RC" for qp in json.loads(
        guest.run("rdma -j resource show qp").stdout))


def copy_and_compare(host, remote, server, local):
    """Small requests carry their data, and large ones register it."""
    for block, count in (512, 16), (1 << 20, DATA_MIB):
        umrs = host.counts()["UMR"]
        dd = f"dd bs={block} count={count} status=none"
        digest = host.run(f"""
            {dd} if=/dev/urandom of=/tmp/data iflag=fullblock
            {dd} if=/tmp/data of={remote} oflag=direct conv=fsync
            {dd} if={remote} iflag=direct | cmp - /tmp/data
            md5sum < /tmp/data; rm /tmp/data""").stdout
        assert server.run(f"{dd} if={local} | md5sum").stdout == digest
    assert host.counts()["UMR"] >= umrs + 2 * DATA_MIB


def start_srp_target(target, host):
    # The disk driver asks for a page that Linux's target does not have.
    target.expect_kernel("MODE SENSE: unimplemented page/subpage: 0x0a/0x05",
                         required=False)
    if target.driver == "mlx5":
        # The target halves its request until the QP fits.
        target.expect_kernel("Create QP type 2 failed")
    port = host.run(GID).stdout.strip()[16:]
    target.run(START_SRP, env={"INITIATOR": f"0x{port:0>32}"})


def use_srp_and_stop(host, target):
    host.wait_until("test -b /dev/sda")
    copy_and_compare(host, "/dev/sda", target, "/tmp/disk")
    assert connections(host) == connections(target) == 1

    host.run("rmmod ib_srp")
    target.run(STOP_SRP)
    assert not connections(host) and not connections(target)
