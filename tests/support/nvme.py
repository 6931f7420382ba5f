# SPDX-License-Identifier: GPL-2.0-or-later
"""Shell commands for the kernel's NVMe over RDMA."""

NAME = "nqn.2026-01.invalid:test"
SUBSYSTEM = f"/sys/kernel/config/nvmet/subsystems/{NAME}"
PORT = "/sys/kernel/config/nvmet/ports/1"
SRQ_SIZE = 256


def export(disk, in_subsystem, in_port=""):
    """The other two are commands to run in those folders of configfs."""
    return f"""
mount -t configfs none /sys/kernel/config
mkdir {SUBSYSTEM} {SUBSYSTEM}/namespaces/1 {PORT}
cd {SUBSYSTEM}
echo 1 > attr_allow_any_host
echo -n {disk} > namespaces/1/device_path
{in_subsystem}
echo 1 > namespaces/1/enable
cd {PORT}
echo rdma > addr_trtype
echo ipv4 > addr_adrfam
echo $VCX_ADDR > addr_traddr
echo 4420 > addr_trsvcid
{in_port}
ln -s {SUBSYSTEM} subsystems/
"""


UNEXPORT = f"""
rm -f {PORT}/subsystems/*
rmdir {PORT} {SUBSYSTEM}/namespaces/1 {SUBSYSTEM}
umount /sys/kernel/config
"""
START_TARGET = f"""
modprobe nvme-rdma
modprobe nvmet-rdma use_srq=1 srq_size={SRQ_SIZE}
truncate -s 8M /tmp/disk
""" + export("/tmp/disk", "echo 1 | tee namespaces/1/buffered_io")
CONNECT = f"nvme connect -t rdma -a $VCX_ADDR -n {NAME} -i 1 -Q 32"
STOP_TARGET = UNEXPORT + """
rm -f /tmp/disk /tmp/data
rmmod nvme-rdma nvmet-rdma
"""
