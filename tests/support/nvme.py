# SPDX-License-Identifier: GPL-2.0-or-later
"""Shell commands for the kernel's NVMe over RDMA."""

NAME = "nqn.2026-01.invalid:test"
SUBSYSTEM = f"/sys/kernel/config/nvmet/subsystems/{NAME}"
PORT = "/sys/kernel/config/nvmet/ports/1"
SRQ_SIZE = 256

START_TARGET = f"""
modprobe nvme-rdma
modprobe nvmet-rdma use_srq=1 srq_size={SRQ_SIZE}
mount -t configfs none /sys/kernel/config
truncate -s 8M /tmp/disk
mkdir {SUBSYSTEM} {SUBSYSTEM}/namespaces/1 {PORT}
cd {SUBSYSTEM}
echo 1 > attr_allow_any_host
echo -n /tmp/disk > namespaces/1/device_path
echo 1 | tee namespaces/1/buffered_io
echo 1 > namespaces/1/enable
cd {PORT}
echo rdma > addr_trtype
echo ipv4 > addr_adrfam
echo $VCX_ADDR > addr_traddr
echo 4420 > addr_trsvcid
ln -s {SUBSYSTEM} subsystems/
"""
CONNECT = f"nvme connect -t rdma -a $VCX_ADDR -n {NAME} -i 1 -Q 32"
STOP_TARGET = f"""
rm -f {PORT}/subsystems/* /tmp/disk /tmp/data
rmdir {PORT} {SUBSYSTEM}/namespaces/1 {SUBSYSTEM}
umount /sys/kernel/config
rmmod nvme-rdma nvmet-rdma
"""
