# SPDX-License-Identifier: GPL-2.0-or-later
"""Loading vcx_ib, and the list of functions that it may take."""

import os
import re
from pathlib import Path

from ..common.errors import VcxError
from . import CORE, OURS, tools
from .function import Function, all_functions, choices, find, full_address
from .kernel_log import kernel_log

MODULES = Path("/sys/module")
DEVICES = MODULES / OURS / "parameters/devices"
OUT_OF_TREE = "O"
# The package's hook for new kernels, and where that says why it gave up.
HOOK = Path("/etc/kernel/postinst.d/vcx-ib")
# The hook calls this, which unlike the hook goes when the package is removed.
BUILDER = Path("/usr/lib/vcx-ib/build-module")
NOTES = Path("/var/lib/vcx-ib")

# EKEYREJECTED and ENOKEY.  Lockdown gives a bare EPERM, but logs why.
SIGNATURE_REFUSALS = re.compile(
    "Key was rejected by service|Required key not available"
    "|unsigned module loading is restricted")
ENROLMENT = f"""\
the kernel loads only modules signed with a key that it trusts, as under \
Secure Boot, and refused {OURS}.  No card was touched.  To enrol the key \
that DKMS signs with:
  1. run: mokutil --import /var/lib/dkms/mok.pub
     and choose a password that you will need once
  2. reboot; at the machine's console, in the MOK manager, choose
     'Enroll MOK' and give that password
  3. run vcx bind again
If 'modinfo -F signer {OURS}' prints nothing, the module is unsigned: first \
install openssl and run 'dpkg-reconfigure vcx-ib-dkms'.  Without Secure Boot \
the kernel ignores enrolled keys; boot without lockdown= and \
module.sig_enforce instead."""


def is_loaded(name: str = OURS) -> bool:
    return (MODULES / name).exists()


def why_missing(release: str) -> str:
    """Say why a kernel has no vcx_ib, and what to do."""
    if not BUILDER.exists():
        return "install vcx-ib-dkms and this kernel's headers"
    if not Path("/lib/modules", release, "build/include").exists():
        return f"install linux-headers-{release}, which DKMS builds against"
    if why := tools.read(NOTES / release).partition("\n")[0]:
        return f"{why} (see {NOTES / release}); boot another kernel"
    return f"run '{HOOK} {release}' to build it"


def require_loadable(file: Path | None) -> None:
    if file:
        if tools.run("modinfo", "-F", "name", file).strip() != OURS:
            raise VcxError(f"{file} is not {OURS}")
        if is_loaded():
            raise VcxError(f"{OURS} is loaded already; leave out --module, "
                           "or unload it first")
    elif not is_loaded():
        try:
            tools.run("modprobe", "--dry-run", OURS)
        except tools.ToolError as error:
            raise VcxError(f"{error}; {why_missing(os.uname().release)}, or "
                           "name a build of your own with --module") from None


def checksums(listing: str, module: Path | str) -> dict[str, int]:
    """Map symbols to the checksums of their types; nothing if unknown."""
    try:
        path = tools.run("modinfo", "-F", "filename", module).strip()
        lines = tools.run("modprobe", listing, path).splitlines()
    except tools.ToolError:
        return {}
    return {name: int(crc, 16) for crc, name in map(str.split, lines)}


def require_matching_core(file: Path | None) -> None:
    """Refuse a vendor's mlx5_core, whose structures differ from ours."""
    if OUT_OF_TREE not in tools.read(MODULES / CORE / "taint"):
        return
    needed = {(name, crc) for name, crc
              in checksums("--show-modversions", file or OURS).items()
              if name.startswith("mlx5_")}
    if not needed or needed - checksums("--show-exports", CORE).items():
        raise VcxError(
            f"the loaded {CORE} is not the kernel's own but a vendor's, such "
            f"as OFED's, and {OURS} was not built against it; remove the "
            "vendor's drivers and reboot")


def load(file: Path | None) -> None:
    """Load it with an empty list, whatever modprobe.d says."""
    with kernel_log() as log:
        log.skip()
        try:
            if file:
                needs = tools.run("modinfo", "-F", "depends", file).strip()
                tools.run("modprobe", "-a", *needs.split(","))
            tools.run(*(("insmod", file) if file else ("modprobe", OURS)),
                      "devices=")
        except tools.ToolError as error:
            said = [str(error), *(message.text for message in log.take())]
            if any(map(SIGNATURE_REFUSALS.search, said)):
                raise VcxError(ENROLMENT) from None
            raise VcxError(f"cannot load {OURS}: {error}") from None


def unload() -> None:
    tools.run("rmmod", OURS)


def device_list() -> list[str]:
    return tools.read(DEVICES).replace(",", " ").split()


def set_device_list(words: list[str]) -> None:
    tools.write(DEVICES, ",".join(words))


def is_listed(function: Function) -> bool:
    return any(word == "all" or full_address(word) == function.address
               for word in device_list())


def list_with(function: Function) -> list[str]:
    return device_list() + ([] if is_listed(function) else [function.address])


def list_without(function: Function) -> list[str]:
    words = device_list()
    if "all" in words:
        words = [each.address for each in all_functions()
                 if each.driver == OURS]
    return [word for word in words if full_address(word) != function.address]


def chosen_functions() -> list[Function]:
    """Those that vcx_ib holds, or would take after a reset."""
    return [each for each in all_functions()
            if each.driver == OURS or is_listed(each)]


def named_or_only(address: str | None) -> Function:
    if address is not None:
        return find(address)
    functions = chosen_functions()
    if not functions:
        raise VcxError(f"{OURS} holds no function; see 'vcx bind'")
    if len(functions) > 1:
        raise VcxError(f"{OURS} holds several functions; {choices(functions)}")
    return functions[0]
