# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest is made of, and the QEMU arguments that say so."""

import dataclasses
import os
import re
from pathlib import Path

from .build.ingredients import guest_root, newest_root
from .build.kernel import debug_kernel
from .channel import PORT_NAME
from .errors import VcxError
from .paths import DEBUG_INITRAMFS, INITRAMFS, NEWEST_INITRAMFS

DRIVERS = ["vcx", "mlx5", "rxe"]
KERNELS = ["stock", "debug", "newest"]
MKEY_CACHE_MODES = ["warm", "cold", "off"]
ACCELERATORS = ["auto", "tcg", "kvm"]

# libslirp's own addresses.
GATEWAY = "10.0.2.2"
FIRST_ADDRESS = 15
MOST_NODES = 8

KERNEL_ARGUMENTS = [
    # Every message, each with its level in front.
    "console=ttyS0", "loglevel=7", "console_msg_format=syslog",
    # With -no-reboot, a panic ends QEMU.
    "panic=-1",
    # A starved virtual CPU is not a broken clock.
    "no_timer_check", "tsc=reliable",
    "mitigations=off",
]


@dataclasses.dataclass(frozen=True)
class Share:
    """A folder of the host that the guest sees at the same path."""

    path: Path
    read_only: bool = False


@dataclasses.dataclass(frozen=True)
class Machine:
    driver: str = "vcx"
    kernel: str = "stock"
    mkey_cache: str = "warm"
    device: dict[str, str] = dataclasses.field(default_factory=dict)
    node: int = 0
    nodes: int = 1
    mtu: int = 9000
    cpus: int = 2
    memory: str = "2G"
    accel: str = "auto"
    internet: bool = False
    pcap: Path | None = None
    # More options for the user-mode netdev, such as "guestfwd=...".
    slirp: list[str] = dataclasses.field(default_factory=list)
    shares: list[Share] = dataclasses.field(default_factory=list)
    append: list[str] = dataclasses.field(default_factory=list)
    qemu_args: list[str] = dataclasses.field(default_factory=list)

    @property
    def peers(self) -> list[str]:
        return [f"10.0.2.{FIRST_ADDRESS + node}" for node in range(self.nodes)]

    @property
    def address(self) -> str:
        return self.peers[self.node]

    @property
    def has_adapter(self) -> bool:
        return self.driver != "rxe"

    @property
    def mounts(self) -> dict[str, Share]:
        """The shares by 9p tag, outer folders first."""
        ordered = sorted(self.shares, key=lambda share: share.path)
        return {f"share{i}": share for i, share in enumerate(ordered)}

    @property
    def exposed(self) -> list[Path]:
        """The folders of the host that the guest can write."""
        return [Path(os.path.realpath(share.path)) for share in self.shares
                if not share.read_only]


def node_file(path: Path, node: int) -> Path:
    """Node 0 gets the name that was asked for; the others add a number."""
    return path.with_name(f"{path.name}.{node}") if node else path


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


def boot_arguments(machine: Machine) -> list[str]:
    """The computer and its system, with no way in or out."""
    root = newest_root() if machine.kernel == "newest" else guest_root()
    append = KERNEL_ARGUMENTS + machine.append
    if machine.kernel == "debug":
        kernel, initramfs = debug_kernel().image, DEBUG_INITRAMFS
        # It slows every allocation, and "on" cannot undo an "off".
        if "kmemleak=on" not in " ".join(append).split():
            append.append("kmemleak=off")
    elif machine.kernel == "newest":
        kernel, initramfs = root.kernel, NEWEST_INITRAMFS
    else:
        kernel, initramfs = root.kernel, INITRAMFS
    return [
        "-nodefaults", "-no-reboot", "-display", "none",
        "-machine", "q35,sata=off,smbus=off,i8042=off",
        "-accel", accelerator(machine.accel),
        # With 5-level paging, implicit on-demand paging is very slow.
        "-cpu", "max,la57=off",
        "-smp", str(machine.cpus), "-m", machine.memory,
        "-kernel", str(kernel), "-initrd", str(initramfs),
        "-append", " ".join(append),
        # Before any PCI device, for the sake of IOMMUs and root ports.
        *machine.qemu_args,
        "-drive", f"if=none,id=root,file={escape(root.image)},format=raw,"
                  "readonly=on",
        "-device", "virtio-blk-pci,drive=root,addr=1c.0",
    ]


def standalone_arguments() -> list[str]:
    """Boot into a shell on the serial port, with vcx_ib and no launcher."""
    return boot_arguments(Machine(append=["vcx.standalone"]))


def stream_arguments(name: str, fd: int) -> list[str]:
    return ["-netdev", f"stream,id={name},addr.type=fd,addr.str={fd}"]


def netdev_arguments(machine: Machine, wire_fd: int | None,
                     pcap_fd: int | None) -> list[str]:
    if wire_fd is None:
        restrict = "off" if machine.internet else "on"
        words = ["-netdev", ",".join(
            ["user", "id=net0", f"restrict={restrict}", *machine.slirp])]
    else:
        words = stream_arguments("net0", wire_fd)
    if pcap_fd is not None:
        words += ["-object", "filter-dump,id=pcap,netdev=net0,"
                             f"file=/proc/self/fd/{pcap_fd}"]
    return words


def nic_arguments(machine: Machine) -> list[str]:
    properties = {"netdev": "net0",
                  "mac": f"52:54:00:76:63:{machine.node + 1:02x}"}
    if machine.has_adapter:
        model = "vcx"
        properties |= {"id": "vcx0", "node": str(machine.node)}
        properties |= machine.device
    else:
        model = "virtio-net-pci"
        properties |= {"romfile": ""}
    return [
        "-device", ",".join([model, *(f"{key}={escape(value)}"
                                      for key, value in properties.items())]),
    ]


def arguments(machine: Machine, console_fd: int, agent_fd: int,
              wire_fd: int | None, pcap_fd: int | None) -> list[str]:
    """Everything but the monitors."""
    words = [
        *boot_arguments(machine), *netdev_arguments(machine, wire_fd, pcap_fd),
        *nic_arguments(machine),
        "-d", "guest_errors,unimp",
        "-chardev", f"file,id=console,path=/proc/self/fd/{console_fd}",
        "-serial", "chardev:console",
        "-chardev", f"socket,id=agent,fd={agent_fd}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", f"virtserialport,chardev=agent,name={PORT_NAME}",
    ]
    for tag, share in machine.mounts.items():
        words += [
            "-fsdev", f"local,id={tag},path={escape(share.path)},"
                      "security_model=none,multidevs=remap,"
                      f"readonly={'on' if share.read_only else 'off'}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}",
        ]
    return words
