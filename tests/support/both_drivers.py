# SPDX-License-Identifier: GPL-2.0-or-later
"""Each driver in turn does the same work, and what they send is compared."""

import itertools
import tomllib

from support import comparison, nvme
from support.profiles import CARDS
from support.recording import EVENTS, Recording
from vcxlib.build.paths import SOURCE

ENTRIES = tomllib.loads(
    (SOURCE / "tests/guest/differences.toml").read_text())["difference"]
PROPERTIES = {"generic": "profile=generic",
              **{name: card.properties for name, card in CARDS.items()}}
# By name: the adapter's properties, and the kernel.
SETUPS = {f"{card}-{kernel}": (PROPERTIES[card], kernel) for card, kernel in [
    *((card, "stock") for card in PROPERTIES),
    ("generic", "newest"), ("cx7", "newest")]}
SETUPS |= {"ib-stock": ("ib-virt=off", "stock"),
           "ib-virt-stock": ("ib-virt=on", "stock"),
           "ib-virt-newest": ("ib-virt=on", "newest")}
BUS = "/sys/bus/auxiliary"
MODULES = ["mlx5_ib", "vcx_ib"]
# Its UMR cannot set a page size, so both drivers make each key by command.
SECOND_ADAPTER = "vcx,id=second,addr=1d.0,umr-page-size=off,{}"


def use_nvme(guest, end_step):
    guest.run(nvme.START_TARGET + "nvme discover -t rdma -a $VCX_ADDR")
    guest.run(nvme.STOP_TARGET)
    end_step("NVMe")


def use_subnet(guest, end_step):
    """IPoIB is there only now, as it works in the background."""
    guest.run("cd /sys/class/infiniband/*; echo compared > node_desc; "
              "cat ports/1/counters/*; smpquery -D nodeinfo 0")
    end_step("management")
    guest.run("modprobe ib_ipoib; ip link set $VCX_NETDEV up; "
              "ip address replace $VCX_ADDR/24 dev $VCX_NETDEV")
    guest.wait_until("ping -c 1 -W 1 node0")
    end_step("IPoIB")
    use_nvme(guest, end_step)
    guest.run("rmmod ib_ipoib")
    end_step("IPoIB: unload")


def record(guest, module, adapter, use_kernel=None):
    """Bind the driver, run the workloads and unbind it."""
    recording = Recording()
    driver = f"{BUS}/drivers/{module}.rdma"
    seen = len(guest.qemu_log.lines())

    def end_step(step):
        nonlocal seen
        lines = guest.qemu_log.lines()
        recording.add(step, lines[seen:])
        seen = len(lines)

    device = guest.run(f"echo {adapter} > {driver}/bind; "
                       "ls /sys/class/infiniband").stdout.strip()
    job = guest.start(["each-verb", *([] if use_kernel else ["--pinned"])],
                      env={"VCX_DEV": device, "VERBS_TEST_STEP": "1"})
    for done in itertools.count():
        step = job.wait_for_output(rf"\A(?:.*\n){{{done}}}at (.*)\n")[1]
        end_step(step)
        job.write("\n")
        if step == "context: close":
            break
    job.wait()

    if use_kernel:
        use_kernel(guest, end_step)
    guest.run(f"echo {adapter} > {driver}/unbind")
    end_step("unload")
    return recording


def settings_of(setup):
    properties, kernel = SETUPS[setup]
    device = dict(each.split("=") for each in properties.split(","))
    # Neither cache is filled ahead: this profile has no limits for mlx5_ib's.
    # An IOMMU would change the page sizes, and so the list.
    return dict(kernel=kernel, mkey_cache="cold", iommu=False,
                device={"virtual-function": "off"} | device,
                append=["mlx5_core.prof_sel=1"], fresh_boot=True)


def release_adapters(guest):
    """Leave them to whichever driver asks, and start to trace."""
    guest.expect_qemu("^vcx_dump_")
    adapters = guest.run(f"ls {BUS}/drivers/vcx_ib.rdma | grep mlx5_core"
                         ).stdout.split()
    guest.run(f"cd {BUS}; echo 0 > drivers_autoprobe; modprobe mlx5_ib; "
              f"for each in {' '.join(adapters)}; do "
              "echo $each > drivers/vcx_ib.rdma/unbind; done")
    guest.qmp("trace-event-set-state", name=EVENTS, enable=True)
    return adapters


def differences_of(guest, adapter, use_kernel=None):
    return comparison.differences(
        *(record(guest, module, adapter, use_kernel) for module in MODULES))


def differences_on_ethernet(boot, setup):
    guest = boot(driver="vcx", **settings_of(setup), qemu_args=[
        "-device", SECOND_ADAPTER.format(SETUPS[setup][0])])
    guest.expect_qemu("nic second has no peer")
    guest.wait_until(f"grep -q {guest.netdev} /proc/net/if_inet6")
    first, second = release_adapters(guest)
    return differences_of(guest, first, use_nvme) + [
        each._replace(step=f"by command, {each.step}")
        for each in differences_of(guest, second)]


def differences_on_infiniband(boot, setup):
    """OpenSM has a node of its own, so that the port stays active."""
    _, guest = boot(drivers=("vcx", "vcx"), link="ib", cpus=2,
                    **settings_of(setup))
    # IPv6 joins its multicast groups at moments of its own choosing.
    guest.run("rmmod ib_ipoib; "
              "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6")
    adapter, = release_adapters(guest)
    return differences_of(guest, adapter, use_subnet)


def setups_of(entry):
    return [name for name in SETUPS
            if comparison.matches(name, entry.get("setup", "*"))]


def judge(found, setup):
    """An entry must cover something in the first of its setups."""
    assert all(map(setups_of, ENTRIES))
    return comparison.judge(
        found, [each for each in ENTRIES if setups_of(each)[0] == setup],
        [each for each in ENTRIES if setup in setups_of(each)[1:]])


def compare(boot, setup):
    found = (differences_on_infiniband if setup.startswith("ib-")
             else differences_on_ethernet)(boot, setup)
    problems = judge(found, setup)
    assert not problems, "\n".join(problems)
