# SPDX-License-Identifier: GPL-2.0-or-later
"""Includes point downwards, in the device and in the driver."""

import graphlib
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
DEVICE = SOURCE / "hw-rdma"
DRIVER = SOURCE / "guest-driver"

# Each folder of hw-rdma/, and the others whose headers it may include.
# "." stands for the files at the top.
DEVICE_FOLDERS = {
    "monitor": "core mem queue flow net eth roce fw check rules pci ib",
    "pci":     "core mem queue flow net eth roce fw check rules ib",
    "rules":   "core fw",
    "check":   "core mem queue net roce ib",
    "fw":      "core mem queue flow net eth roce ib",
    "roce":    "core mem queue net ib",
    "eth":     "core mem queue flow net",
    "net":     "core queue flow fabric ib",
    "flow":    "core",
    "queue":   "core mem",
    "mem":     "core",
    "core":    "",
    "fabric":  "ib",
    "ib":      "",
    ".":       "",
}
# Any folder may include these, and those of include/.
DEVICE_COMMON = {"trace.h", "config-vcx.h"}

# The modules of the driver that lie under its verbs.  They include only each
# other.
DRIVER_LOWER_LEVEL = {
    "compat", "compat_ifc", "hw_cq", "hw_qp", "hw_srq", "lag", "mkc",
    "mkey", "mkey_cache", "mkey_cache_debugfs", "mkey_class", "mkey_cmd",
    "mkey_fill", "mkey_setup", "mkey_stock", "mkey_trim", "odp_pages",
    "odp_range", "placeholder", "probes", "queue_mem", "refusal", "trace",
    "umr", "umr_queue", "umr_wqe", "vcx_dev",
}
DRIVER_GENERATED = {"vcx_features.h"}


def includes(path: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*"(.+?)"', path.read_text(), re.M)


def assert_no_cycle(graph: dict[str, set[str]]) -> None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" includes ".join(reversed(error.args[1])), pytrace=False)


def device_folder(path: Path) -> str:
    return path.resolve().parent.relative_to(DEVICE).as_posix()


def device_headers(path: Path) -> list[Path]:
    """Those of hw-rdma/ that path includes, but for the common ones."""
    common = DEVICE_COMMON | {
        header.name for header in (SOURCE / "include").iterdir()}
    headers = []
    for name in includes(path):
        inside = name.removeprefix("hw/rdma/")
        if inside != name and inside not in common:
            headers.append(DEVICE / inside)
        elif (path.parent / name).exists():
            headers.append(path.parent / name)
    return headers


def driver_modules() -> dict[str, set[str]]:
    """The others that each includes.  A module is a .c with its .h."""
    graph: dict[str, set[str]] = {}
    for path in sorted(DRIVER.glob("*.[ch]")):
        names = set(includes(path)) - DRIVER_GENERATED
        graph.setdefault(path.stem, set()).update(
            {Path(name).stem for name in names} - {path.stem})
    return graph


def test_device_table_has_every_folder() -> None:
    folders = {device_folder(path) for path in DEVICE.rglob("*.[ch]")}
    assert folders == set(DEVICE_FOLDERS)


def test_device_table_has_no_cycle() -> None:
    assert_no_cycle({folder: set(others.split())
                     for folder, others in DEVICE_FOLDERS.items()})


def test_device_includes_follow_the_table() -> None:
    forbidden = []
    for path in sorted(DEVICE.rglob("*.[ch]")):
        folder = device_folder(path)
        allowed = {folder, *DEVICE_FOLDERS.get(folder, "").split()}
        forbidden += [f"{path.relative_to(DEVICE)} includes "
                      f"{header.relative_to(DEVICE)}"
                      for header in device_headers(path)
                      if device_folder(header) not in allowed]
    assert not forbidden, "\n".join(forbidden)


def test_driver_has_no_cycle() -> None:
    assert_no_cycle(driver_modules())


def test_driver_lower_level_sees_no_verbs() -> None:
    graph = driver_modules()
    forbidden = [f"{module} includes {other}.h"
                 for module in sorted(DRIVER_LOWER_LEVEL)
                 for other in sorted(graph[module] - DRIVER_LOWER_LEVEL)]
    assert not forbidden, "\n".join(forbidden)
