# SPDX-License-Identifier: GPL-2.0-or-later
"""Who would lose their RDMA device if its driver were unbound."""

from typing import Any

from ..common.errors import VcxError, printable
from . import tools
from .function import Function

# Every QP, SRQ and MR has a PD of the same owner.
RESOURCES = ["ctx", "pd", "cq", "cm_id"]


def owner(resource: dict[str, Any]) -> str:
    name = printable(resource.get("comm", ""))
    if "pid" in resource:
        return f"process {resource['pid']} ({name})"
    if name:
        return f"kernel module {name.strip('[]')}"
    return "a process that has no number in this PID namespace"


def holders(function: Function) -> list[str]:
    driver = function.driver
    if not driver:
        return []
    names = [device.name for device in function.rdma_devices]
    if not names:
        raise VcxError(f"cannot tell who uses {function}: its RDMA device is "
                       "in another network namespace, or part of a bond")
    owners = {owner(resource) for kind in RESOURCES
              for resource in tools.rows("rdma", "resource", "show", kind)
              if resource.get("ifname") in names}
    return sorted(owners - {owner({"comm": module})
                            for module in ("ib_core", driver)})


def require_idle(function: Function) -> None:
    if found := holders(function):
        raise VcxError(f"{function.describe()} is in use by "
                       f"{', '.join(found)}; stop them first")
