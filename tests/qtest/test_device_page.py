# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/device.md lists the properties and commands that QEMU has."""

import json
import re
import subprocess

from support.tables import names, quoted, rows
from vcxlib.build.paths import QEMU, SOURCE

PAGE = "device.md"
DEVICE = SOURCE / "hw-rdma"
# The values by which a property says "unset" or "no limit".
NONE = ["", 2 ** 32 - 1, 2 ** 64 - 1]


def ask(*commands):
    """Return the answers of a QEMU that has an adapter and runs no guest."""
    script = [("qmp_capabilities", {}), *commands, ("quit", {})]
    output = subprocess.run(
        [QEMU, "-machine", "q35", "-S", "-nodefaults", "-display", "none",
         "-device", "vcx,id=vcx0", "-qmp", "stdio"],
        input="".join(json.dumps({"execute": name, "arguments": arguments})
                      for name, arguments in script),
        text=True, capture_output=True, check=True, timeout=120).stdout
    messages = [json.loads(line) for line in output.splitlines()]
    assert not [each for each in messages if "error" in each]
    answers = [each["return"] for each in messages if "return" in each]
    return answers[1:1 + len(commands)]


def spell(value):
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in NONE:
        return "none"
    if isinstance(value, str):
        return f"`{value}`"
    if value and value % 2 ** 30 == 0:
        return f"{value >> 30}G"
    return str(value)


def test_properties():
    own, inherited = (
        {each["name"] for each in answer} for answer in ask(
            ("device-list-properties", {"typename": "vcx"}),
            ("qom-list-properties", {"typename": "pci-device"})))
    assert names(PAGE, "Property") == own - inherited


def test_defaults():
    documented = {name: row["Default"] for row in rows(PAGE, "Property")
                  for name in quoted(row["Property"]) if name != "mac"}
    actual = dict(zip(documented, map(spell, ask(*(
        ("qom-get", {"path": "vcx0", "property": name})
        for name in documented)))))
    # These two read as unset, and the code supplies their default.
    for name, file, pattern in [
            ("profile", "core/profile.c", r'\.name = "(\w+)"'),
            ("firmware-timing", "pci/vcx.h", r'VCX_DEFAULT_TIMING "(\w+)"')]:
        default = re.search(pattern, (DEVICE / file).read_text())[1]
        actual[name] = actual[name].replace("none", f"`{default}`")
    assert documented == actual


def test_commands():
    [commands] = ask(("query-commands", {}))
    assert names(PAGE, "Command") == {
        each["name"] for each in commands if "vcx" in each["name"]}
