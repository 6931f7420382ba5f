# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's arguments for a guest."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..build import system
from ..build.kernel import DEBUG_KERNELS
from ..common.channel import PORT_NAME
from ..common.errors import VcxError
from . import slots
from .machine import Machine, Share

# Above the slots that QEMU gives to other devices.
FIRST_DISK_SLOT = 0x1c

KERNEL_ARGUMENTS = [
    # Every message, each with its level in front.
    "console=ttyS0", "loglevel=7", "console_msg_format=syslog",
    # With -no-reboot, a panic ends QEMU.
    "panic=-1",
    # A starved virtual CPU is not a broken clock.
    "no_timer_check", "tsc=reliable",
    # Neither is worth its time in a throw-away guest.
    "mitigations=off", "cryptomgr.notests",
    # While one CPU sizes BARs, QEMU 10.0's TCG can misroute another's MMIO,
    # and abort or lose an EOI.  images/init starts the others afterwards.
    "maxcpus=1", "noreplace-smp",
]
# TCG does not notice when virtiofsd writes a program into a page, and would
# go on running what it translated from there, unless the guest writes first.
CLEAR_PAGES = "init_on_alloc=1"
# mlx5_ib takes its cache's limits from this profile, in which all are 0.
COLD_STOCK_CACHE = "mlx5_core.prof_sel=0"

# With 5-level paging, implicit on-demand paging is very slow.
CPU = "max,la57=off"
# These tell Linux and libc to copy and clear with byte-wide string
# instructions, which TCG does run one byte at a time.
FAST_STRING_FEATURES = ["erms", "fsrm", "fsrs", "fsrc", "fzrm"]


def escape(value: str | Path) -> str:
    """Quote a value within one of QEMU's comma-separated options."""
    return str(value).replace(",", ",,")


def kvm_works() -> bool:
    # /dev/kvm can open on a CPU that cannot virtualise.
    flags = re.search(r"^flags\b.*\b(vmx|svm)\b",
                      Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return bool(flags) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def accelerator(choice: str) -> str:
    if choice == "tcg":
        return choice
    if kvm_works():
        return "kvm"
    if choice == "kvm":
        raise VcxError("--accel kvm needs a CPU with vmx or svm and access "
                       "to /dev/kvm; choose from auto, tcg")
    return "tcg"


def cpu_arguments(choice: str) -> list[str]:
    accel = accelerator(choice)
    unwanted = FAST_STRING_FEATURES if accel == "tcg" else []
    return ["-accel", accel,
            "-cpu", ",".join([CPU, *(f"{name}=off" for name in unwanted)])]


def clock_arguments(choice: str) -> list[str]:
    """Under TCG the TSC is the host's, which a starved guest measures wrongly.

    On x86, Linux reports twice that rate as BogoMIPS.
    """
    found = re.search(r"\bconstant_tsc\b.*?^bogomips\s*: ([\d.]+)",
                      Path("/proc/cpuinfo").read_text(), re.M | re.S)
    if not found or accelerator(choice) != "tcg":
        return []
    return [f"tsc_early_khz={round(float(found[1]) * 1000 / 2)}"]


def boot_arguments(machine: Machine, virtiofs: bool = False) -> list[str]:
    """Arguments for the VM and its system, without network or console."""
    files = system.find(machine.kernel, machine.driver)
    cold_stock = machine.driver == "mlx5" and machine.mkey_cache != "warm"
    append = [*KERNEL_ARGUMENTS, *clock_arguments(machine.accel),
              *([CLEAR_PAGES] if virtiofs else []),
              *([COLD_STOCK_CACHE] if cold_stock else []), *machine.append]
    # It slows every allocation, and "on" cannot undo an "off".
    if (machine.kernel in DEBUG_KERNELS
            and "kmemleak=on" not in " ".join(append).split()):
        append.append("kmemleak=off")
    if machine.gdb:
        append.append("nokaslr")
    words = [
        "-nodefaults", "-no-reboot", "-display", "none",
        "-machine", "q35,sata=off,smbus=off,i8042=off",
        *cpu_arguments(machine.accel),
        "-smp", str(machine.cpus), "-m", machine.memory,
        "-kernel", str(files.kernel), "-initrd", str(files.initramfs),
        "-append", " ".join(append),
        # Before any PCI device, for the sake of IOMMUs and root ports.
        *machine.qemu_args,
    ]
    for number, image in enumerate(system.disks(files, machine.kernel,
                                                machine.packages)):
        words += [
            "-drive", f"if=none,id=disk{number},file={escape(image)},"
                      "format=raw,readonly=on",
            "-device", f"virtio-blk-pci,drive=disk{number},serial=vcx{number},"
                       f"addr={FIRST_DISK_SLOT + number:x}"]
    return words


def netdev_arguments(netdevs: Sequence[str]) -> list[str]:
    """Take the type and options of one for each segment."""
    return [word for segment, netdev in enumerate(netdevs)
            for word in ("-netdev", f"{netdev},id=net{segment}")]


def capture_arguments(files: Sequence[str | Path]) -> list[str]:
    return [word for segment, file in enumerate(files) for word in (
        "-object", f"filter-dump,id=pcap{segment},netdev=net{segment},"
                   f"file={escape(file)}")]


def nic(machine: Machine, segment: int, own_mac: bool) -> str:
    properties = {"netdev": f"net{segment}"}
    if not (own_mac and machine.has_adapter):
        properties["mac"] = machine.mac_on(segment)
    if machine.has_adapter:
        model = "vcx"
        properties |= {"id": f"vcx{segment}", "node": str(machine.node)}
        properties |= {"link": "ib"} if machine.link == "ib" else {}
        properties |= slots.place(machine.ports, machine.device, segment)
        properties |= machine.device
    else:
        model = "virtio-net-pci"
        # With announcements, QEMU 10.0 crashes at the first reset of the
        # device after a migration.
        properties |= {"romfile": "", "guest_announce": "off"}
    return ",".join([model, *(f"{key}={escape(value)}"
                              for key, value in properties.items())])


def nic_arguments(machine: Machine, own_mac: bool = False) -> list[str]:
    """With own_mac, an adapter chooses an address that no other has.

    QEMU fills its slots in this order, by which the agent tells them apart.
    """
    ports = (slots.root_ports(machine.ports, machine.device, machine.adapters)
             if machine.has_adapter else [])
    nics = [nic(machine, segment, own_mac) for segment in machine.segments]
    return [word for device in ports + nics for word in ("-device", device)]


def shared_ram_arguments(machine: Machine, ram_fd: int | None) -> list[str]:
    backend = ("memory-backend-memfd" if ram_fd is None else
               f"memory-backend-file,mem-path=/proc/self/fd/{ram_fd},share=on")
    return ["-machine", "memory-backend=pc.ram", "-object",
            f"{backend},id=pc.ram,size={machine.memory}"]


def virtiofs_arguments(server_fds: Mapping[str, int]) -> list[str]:
    words = []
    for tag, fd in server_fds.items():
        words += ["-chardev", f"socket,id={tag},fd={fd}", "-device",
                  f"vhost-user-fs-pci,chardev={tag},tag={tag},queue-size=1024"]
    return words


def ninep_arguments(machine: Machine, with_shares: bool = True) -> list[str]:
    shares = machine.mounts if with_shares else {}
    if machine.root == "host":
        shares["host"] = Share(Path("/"), read_only=True)
    return [word for tag, share in shares.items() for word in (
        "-fsdev", f"local,id={tag},path={escape(share.path)},"
                  "security_model=none,multidevs=remap,"
                  f"readonly={'on' if share.read_only else 'off'}",
        "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}")]


def arguments(machine: Machine, console_fd: int, agent_fd: int,
              netdevs: Sequence[str], pcap_fds: Sequence[int],
              server_fds: Mapping[str, int], ram_fd: int | None) -> list[str]:
    """Everything but the monitors.  Without servers, shares use 9p."""
    return [
        *boot_arguments(machine, virtiofs=bool(server_fds)),
        *netdev_arguments(netdevs),
        *capture_arguments([f"/proc/self/fd/{fd}" for fd in pcap_fds]),
        *nic_arguments(machine),
        "-d", "guest_errors,unimp",
        "-chardev", f"file,id=console,path=/proc/self/fd/{console_fd}",
        "-serial", "chardev:console",
        "-chardev", f"socket,id=agent,fd={agent_fd}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", f"virtserialport,chardev=agent,name={PORT_NAME}",
        # The servers map the guest's memory.
        *(shared_ram_arguments(machine, ram_fd) if server_fds or ram_fd
          else []),
        *virtiofs_arguments(server_fds),
        *ninep_arguments(machine, with_shares=not server_fds),
    ]
