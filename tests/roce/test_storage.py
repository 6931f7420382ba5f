# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's SRP and NFS over RDMA, between two guests."""

from support.storage import (GUID, SRP_PORT, connections, copy_and_compare,
                             start_srp_target, use_srp_and_stop)

NFS_PORT = 20049
START_NFS = f"""
modprobe -a nfsd rpcrdma
mount -t nfsd nfsd /proc/fs/nfsd
mount --mkdir -t tmpfs none /var/lib/nfs/v4recovery
mkdir /tmp/export
touch /var/lib/nfs/etab
echo '/tmp/export *(rw,fsid=0,insecure,no_root_squash,no_subtree_check)' \\
    > /etc/exports
exportfs -a
rpc.nfsd --no-nfs-version 3 --rdma={NFS_PORT} 2
echo Y > /proc/fs/nfsd/v4_end_grace
"""
STOP_NFS = """
rpc.nfsd 0
exportfs -ua
umount /proc/fs/nfsd /var/lib/nfs/v4recovery
rm -r /tmp/export
"""


def test_srp(apart):
    host, target = apart
    start_srp_target(target, host)
    guid = target.run(GUID).stdout.strip()

    host.run("modprobe -a sd_mod ib_srp; "
             f"echo id_ext={guid},ioc_guid={guid},ch_count=1,"
             f"dest={target.addr}:{SRP_PORT} "
             "> /sys/class/infiniband_srp/srp-$VCX_DEV-1/add_target")
    use_srp_and_stop(host, target)


def test_nfs(apart):
    client, server = apart
    server.expect_kernel("NFSD: Using .* state recovery directory",
                         required=False)
    server.run(START_NFS)
    # Without rpcbind, which version 4 does not need.
    mountd = server.start("rpc.mountd --foreground --no-nfs-version 3")

    client.run(f"mount --mkdir -t nfs -o vers=4.2,proto=rdma,port={NFS_PORT} "
               f"{server.addr}:/ /mnt")
    copy_and_compare(client, "/mnt/file", server, "/tmp/export/file")
    assert connections(client) == connections(server) == 1

    client.run("umount /mnt")
    mountd.kill()
    server.run(STOP_NFS)
    for guest in apart:
        guest.wait_until(lambda: not connections(guest))
