# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx-ib-dkms on each Debian, on arm64, and beside kernels that it misses."""

import json
import shutil

import pytest

from support.debian_host import DebianHost
from support.harness import DEADLINE
from support.real_host import dkms_package
from vcxlib.build.debian import OLD_SUITE, SUITE, Index
from vcxlib.build.ingredients import oldest_root
from vcxlib.vm.machine import Share

SYSTEMS = {
    "debian-12": (Index(OLD_SUITE), "linux-headers-amd64"),
    "debian-13": (Index(SUITE), "linux-headers-amd64"),
    # With no headers: emulated, the module is slow to compile.
    "arm64": (Index(OLD_SUITE, "arm64"),),
}
NATIVE = ["debian-12", "debian-13"]
OUR_FILES = "find /etc /usr /var/lib -name vcx -o -name 'vcx[-_]ib*'"
HOOKS = [f"/etc/kernel/{event}.d/vcx-ib"
         for event in ("header_postinst", "postinst")]
# Asks what "vcx bind" would say if this were the running kernel.
WHY_MISSING = ("cd /usr/lib/vcx-ib; python3 -Bc 'from vcxlib.realhost import "
               "module; print(module.why_missing(\"{}\"))'")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    hosts = {}

    def host_of(name):
        if name not in hosts:
            host = DebianHost(tmp_path_factory.mktemp(name))
            host.install_needs(dkms_package(), *SYSTEMS[name])
            shutil.copy(dkms_package(), host.tree / "tmp/package.deb")
            print(host.run("dpkg --install /tmp/package.deb"))
            hosts[name] = host
        return hosts[name]

    yield host_of
    for host in hosts.values():
        shutil.rmtree(host.folder)


def add_kernel(host, release, change=""):
    """Do as the packages of a kernel and of its headers do."""
    return host.run(f"""
        mkdir /lib/modules/{release}
        cp -a $(readlink -f /lib/modules/{host.release}/build) \
            /usr/src/{release}
        ln -s /usr/src/{release} /lib/modules/{release}/build
        cd /usr/src/{release}
        {change}
        for hooks in postinst.d header_postinst.d; do
            run-parts --exit-on-error --arg={release} /etc/kernel/$hooks
        done""")


@pytest.mark.parametrize("name", SYSTEMS)
def test_installs(installed, name):
    host = installed(name)
    assert "selftest" in host.run("vcx --help")
    assert "write-bad-rkey" in host.run("/usr/lib/vcx-ib/vcx-survey --list")


@pytest.mark.parametrize("name", NATIVE)
def test_module_is_built(installed, name):
    host = installed(name)
    assert ": installed" in host.run(f"dkms status -k {host.release}")
    assert host.run(
        f"modinfo -F vermagic /lib/modules/{host.release}/updates/dkms/*"
        ).split()[0] == host.release


def test_debian_12_binds_and_passes(installed, boot):
    """Its kernel, DKMS's module, and its libraries and tools."""
    host = installed("debian-12")
    assert host.release == oldest_root().release, (
        f"Debian has moved on; remove {oldest_root().folder}")
    guest = boot(driver="mlx5", kernel="oldest",
                 shares=[Share(host.tree, read_only=True)])
    guest.expect_qemu(r"QP 0x\w+ ", required=False)
    guest.run(f"for each in dev proc run sys tmp; do "
              f"mount --rbind /$each {host.tree}/$each; done")

    def vcx(words):
        return guest.run(f"chroot {host.tree} /usr/bin/vcx {words}",
                         timeout=2 * DEADLINE).stdout

    vcx("bind $(basename /sys/bus/pci/drivers/mlx5_core/*:*)")
    guest.wait_until("ibv_devinfo -v -d vcx_0 | grep $VCX_ADDR")
    checks = vcx("selftest --report /tmp/report.md")
    assert {line.split()[0] for line in checks.splitlines()} == {"ok"}, checks
    record = json.loads(vcx("survey --json --only limits,write-correct"))
    assert record["driver"] == "vcx_ib"
    assert record["probes"]["write-correct"]["status"] == 0
    vcx("unbind")


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize("release, change, why", [
    ("99.1", "sed -i /MLX5_INFINIBAND/d .config include/config/auto.conf",
     "configured without CONFIG_MLX5_INFINIBAND"),
    ("99.2", "echo '#error changed' >> include/generated/autoconf.h",
     "does not compile")], ids=["no-mlx5", "no-compile"])
def test_unfit_kernel_is_installed_without_us(installed, name, release, change,
                                              why):
    host = installed(name)
    assert why in add_kernel(host, release, change)
    assert not host.run(f"find /lib/modules/{release}/ -name 'vcx_ib*'")
    assert why in host.run(WHY_MISSING.format(release))
    if "#error" in change:
        assert "#error changed" in host.run(f"cat /var/lib/vcx-ib/{release}")


@pytest.mark.parametrize("name", NATIVE)
def test_version_decides_nothing(installed, name):
    host = installed(name)
    assert "linux-headers-99.3" in host.run(WHY_MISSING.format("99.3"))
    add_kernel(host, "99.3")
    assert ": installed" in host.run("dkms status -k 99.3")


def test_upgrade_from_hooks_that_were_no_conffiles(installed):
    """The first packages were so.  dpkg must not stop to ask about them."""
    host = installed("debian-13")
    host.run(f"""
        cd /tmp; dpkg --purge vcx-ib-dkms
        rm -r /lib/modules/99.*; mv /lib/modules /lib/set-aside
        dpkg-deb --raw-extract package.deb old
        rm old/DEBIAN/conffiles old/DEBIAN/md5sums
        for hook in {" ".join(HOOKS)}; do echo '# old' >>old$hook; done
        dpkg-deb --build old; dpkg --install old.deb
        dpkg --install package.deb
        mv /lib/set-aside /lib/modules""")
    assert "# old" not in host.run(f"cat {' '.join(HOOKS)}")


@pytest.mark.parametrize("name", SYSTEMS)
def test_removal_leaves_nothing(installed, name):
    host = installed(name)
    host.run("dpkg --remove vcx-ib-dkms")
    # The hooks are conffiles, which stay until a purge and must do nothing.
    assert sorted(host.run(OUR_FILES).split()) == [
        *HOOKS, "/var/lib/dpkg/info/vcx-ib-dkms.list"]
    assert not host.run("\n".join(f"{hook} 99.3" for hook in HOOKS))
    host.run("dpkg --purge vcx-ib-dkms")
    assert not host.run(OUR_FILES)
