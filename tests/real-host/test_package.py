# SPDX-License-Identifier: GPL-2.0-or-later
"""The life of vcx-ib-dkms on a host with two cards."""

import json
import os
import shutil
import subprocess

from support.cards import (FIRST, OURS, SECOND, STOCK, assert_untouched,
                           drivers, rdma_device, refusal, unbroken_stream,
                           wait_for_first, write_on_first)
from support.real_host import RealHost, dkms_package
from vcxlib.build.ingredients import guest_root

# Not the guest's own command, which comes first on PATH.
VCX = "/usr/bin/vcx"
PACKAGE = "vcx-ib-dkms"
# That takes an emulated CPU most of a minute for each file.
COMPILE_IN_GUEST = os.environ.get("VCX_TEST_COMPILE") == "guest"
COMPILE_DEADLINE = 3 * 3600
OVERRIDE = "/etc/dkms/vcx-ib.conf"
REMOVAL_DEADLINE = 600
OUR_FILES = ("find /etc /usr/bin /usr/lib /usr/share/doc /usr/src /var/lib "
             "-name vcx -o -name 'vcx[-_]ib*'")


def compile_outside(deb, folder):
    """Run DKMS's make on the package's source, with the guest's compiler."""
    system = guest_root()
    subprocess.run(["dpkg-deb", "--extract", deb, folder], check=True)
    source, = folder.glob("usr/src/*")
    subprocess.run(system.command(
        ["make", "-s", f"-j{os.cpu_count()}",
         f"KERNELRELEASE={system.release}", f"M={source}",
         "-C", f"/lib/modules/{system.release}/build"], folder), check=True)
    return source / "vcx_ib.ko"


def install(host, guest):
    deb = dkms_package()
    if not COMPILE_IN_GUEST:
        module = compile_outside(deb, host.shared / "unpacked")
        guest.run(["tee", OVERRIDE], stdin=f'MAKE[0]="cp {module} ."\n')
    print(guest.run(["dpkg", "--install", shutil.copy(deb, host.shared)],
                    timeout=COMPILE_DEADLINE).stdout)
    guest.run(["rm", "-f", OVERRIDE])
    assert ": installed" in guest.run("dkms status vcx-ib").stdout
    assert "DKMS" in guest.run("modinfo -F signer vcx_ib").stdout
    assert_untouched(guest)


def selftest(guest, report):
    checks = guest.run([VCX, "selftest", "--report", report]).stdout
    assert {line.split()[0] for line in checks.splitlines()} == {"ok"}
    text = guest.run(["cat", report]).stdout
    assert checks in text and f"packages: {PACKAGE} " in text
    return text


def survey(guest):
    record = json.loads(guest.run([VCX, "survey", "--json", "--only",
                                   "write-correct", FIRST]).stdout)
    assert record["probes"]["write-correct"]["status"] == 0
    return record


def reload(guest, address):
    guest.run(f"devlink dev reload pci/{address}")


def refuse_removal_under_a_user(guest):
    holder = guest.start("loopback-write -w",
                         env={"VCX_DEV": rdma_device(guest, FIRST)})
    holder.wait_for_output("holding")
    done = guest.run(["dpkg", "--remove", PACKAGE], check=False,
                     timeout=REMOVAL_DEADLINE)
    assert done.status and "(loopback-write)" in done.stderr
    holder.wait()
    assert drivers(guest) == [OURS, OURS]


def test_from_installation_to_removal(boot, tmp_path):
    host = RealHost(boot, tmp_path)
    guest = host.power_on()
    install(host, guest)

    guest = host.reboot(guest)
    assert STOCK in guest.run("cat /run/modules-at-boot").stdout.split()
    assert_untouched(guest)

    assert survey(guest)["driver"] == STOCK
    assert "take the file to" in refusal(guest, [VCX, "survey", "--compare=x"])

    with unbroken_stream(guest):
        guest.run([VCX, "bind", FIRST])
    assert drivers(guest) == [OURS, STOCK]
    print(selftest(guest, "/tmp/plain.md"))

    # Not before: no firmware here could make the kernel trust DKMS's key.
    guest.run("mount -t securityfs security /sys/kernel/security; "
              "echo integrity > /sys/kernel/security/lockdown")
    assert "[integrity]" in selftest(guest, "/tmp/locked.md")
    assert "general" in survey(guest)["capability_pages"]

    for address in SECOND, FIRST:
        reload(guest, address)
    guest.wait_until(lambda: drivers(guest) == [OURS, STOCK])
    guest.run("udevadm settle")
    wait_for_first(guest)
    selftest(guest, "/tmp/reloaded.md")

    guest.run([VCX, "bind", SECOND])
    guest.run("udevadm settle")
    refuse_removal_under_a_user(guest)

    guest.run([VCX, "unbind", FIRST])
    reload(guest, FIRST)
    assert drivers(guest) == [STOCK, OURS]

    guest.run(["dpkg", "--remove", PACKAGE], timeout=REMOVAL_DEADLINE)
    assert_untouched(guest)
    guest.run("udevadm settle")
    write_on_first(guest)
    guest.run(["dpkg", "--purge", PACKAGE], timeout=REMOVAL_DEADLINE)
    assert not guest.run(OUR_FILES).stdout
