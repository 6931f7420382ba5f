# SPDX-License-Identifier: GPL-2.0-or-later
"""Surveying the emulated adapter that is most like a card."""

import json
import re
from collections.abc import Sequence

from ..build.paths import SOURCE
from ..common.errors import VcxError, printable
from ..realhost import OURS
from ..vm.guest import Vm
from ..vm.logs import Logs
from ..vm.machine import Machine
from ..vm.session import session
from . import survey_file
from .survey_file import Fields, Survey

PROFILES = SOURCE / "hw-rdma/core/profile.c"
PROFILE = re.compile(r'\.name = "([\w-]+)",.*?\.firmware = \{ (\d+),', re.S)
NO_CARD = "generic"
# As in the PCI table of Linux's mlx5_core.
VIRTUAL_FUNCTIONS = {0x1012, 0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e,
                     0xa2d3}
# max-memory caps the limits that a profile reports.  It is allocated only as
# it is used, so a large value is free.
AMPLE_MEMORY = 64 << 30
# The Ethernet MTU that gives each RDMA port MTU.
INTERFACE_MTUS = {256: 500, 512: 1000, 1024: 1500, 2048: 3000, 4096: 9000}
DEADLINE = 3600
LIST_PROBES = ["vcx-survey", "--list"]


def profiles() -> dict[str, int]:
    """Return each profile's major firmware version, from profile.c."""
    return {name: int(major)
            for name, major in PROFILE.findall(PROFILES.read_text("utf-8"))}


def nearest_profile(card: Survey) -> str:
    """Pick the newest profile that is not newer than the card.

    The major firmware version identifies a kind of card.  The device ID does
    not, because the virtual functions of all later cards share one.
    """
    if not (match := re.match(r"([0-9]{1,5})\.", card.firmware)):
        raise VcxError(f"'{printable(card.firmware)}' is no version of a "
                       "ConnectX's firmware; choose a model with --profile")
    cards = {major: name for name, major in profiles().items()
             if name != NO_CARD}
    return cards[max((major for major in cards if major <= int(match[1])),
                     default=min(cards))]


def machine_like(card: Survey, profile: str) -> Machine:
    device = {"profile": profile, "max-memory": str(AMPLE_MEMORY)}
    link = "ib" if card.link_layer == "InfiniBand" else "eth"
    if card.device_id in VIRTUAL_FUNCTIONS:
        # The model has none on InfiniBand.
        device["virtual-function"], link = "on", "eth"
    return Machine(driver="vcx" if card.driver == OURS else "mlx5",
                   device=device, link=link,
                   mtu=INTERFACE_MTUS.get(card.active_mtu, Machine().mtu))


def output_of(guest: Vm, command: Sequence[str]) -> bytes:
    output, errors = bytearray(), bytearray()
    process = guest.spawn(command, output.extend, errors.extend)
    process.close_input()
    if process.wait(DEADLINE):
        raise VcxError("the survey of the model has failed: "
                       + printable(errors.decode(errors="replace").strip()))
    return bytes(output)


def survey_in(guest: Vm, probes: Sequence[str]) -> Fields:
    record: Fields = survey_file.find_json(output_of(
        guest, ["vcx", "survey", "--json", "--only",
                ",".join(probes or ["limits"])]))
    return record


def take(card: Survey, profile: str) -> str:
    """Run the probes that ran on the card, and return the survey's text."""
    logs = Logs()
    with session([machine_like(card, profile)], logs=logs) as (guest,):
        known = output_of(guest, LIST_PROBES).decode(errors="replace").split()
        record = survey_in(guest, [
            name for name, fields in card.probes.items()
            if name in known and "skipped" not in fields])
        # QEMU has logged each of the mistakes, which were made on purpose.
        for log in logs.qemus:
            log.restart()
    return json.dumps(record, indent=2) + "\n"
