# SPDX-License-Identifier: GPL-2.0-or-later
"""Who would lose their RDMA device if its driver were unbound."""

from pathlib import Path
from typing import Any

from ..common.errors import VcxError, printable
from . import ib_users, tools
from .function import Function

# Every QP, SRQ and MR has a PD of the same owner.
RESOURCES = ["ctx", "pd", "cq", "cm_id"]
MODULE = "kernel module "


def owner(resource: dict[str, Any]) -> str:
    name = printable(resource.get("comm", ""))
    if "pid" in resource:
        return f"process {resource['pid']} ({name})"
    if name:
        return MODULE + name.strip("[]")
    return "a process that has no number in this PID namespace"


def owners(function: Function, kinds: list[str]) -> set[str]:
    names = [device.name for device in function.rdma_devices]
    return {owner(resource) for kind in kinds
            for resource in tools.rows("rdma", "resource", "show", kind)
            if resource.get("ifname") in names}


def may_hold_keys(function: Function) -> set[str]:
    driver = function.driver
    if not driver:
        return set()
    if not function.rdma_devices:
        raise VcxError(f"cannot tell who uses {function}: its RDMA device is "
                       "in another network namespace, or part of a bond")
    harmless = ["ib_core", driver]
    # Without one in sight, its interfaces are in another network namespace.
    if ib_users.ipoib_interfaces(function):
        harmless.append(ib_users.IPOIB)
    return owners(function, RESOURCES) - {
        owner({"comm": module}) for module in harmless}


def holders(function: Function) -> list[str]:
    if not function.driver:
        return []
    users = may_hold_keys(function)
    managers = set(map(owner, ib_users.management_programs(function)))
    if not managers and ib_users.has_subnet_manager(function):
        managers.add("a subnet manager")
    return sorted(managers | users)


def idle_modules(function: Function, found: list[str]) -> list[str]:
    """Such as ib_srpt, which takes a PD of every device as it loads."""
    connected = owners(function, ["qp"])
    modules = [each.removeprefix(MODULE) for each in found
               if each.startswith(MODULE) and each not in connected]
    return [name for name in modules
            if tools.read(Path("/sys/module", name, "refcnt")) == "0"]


def require_idle(function: Function) -> None:
    found = holders(function)
    idle = idle_modules(function, found) if found else []
    problems = []
    if busy := [each for each in found
                if each.removeprefix(MODULE) not in idle]:
        problems.append(f"is in use by {', '.join(busy)}; stop them first")
    if idle:
        problems.append(
            f"is held by the idle kernel module{'s' * (len(idle) > 1)} "
            f"{', '.join(idle)}; unless another card needs that, run: "
            f"modprobe -r {' '.join(idle)}")
    if running := ib_users.running_interfaces(function):
        problems.append(
            "carries IPoIB, whose interfaces go with the driver; if nothing "
            "needs them, run: "
            + "; ".join(f"ip link set {name} down" for name in running))
    if problems:
        raise VcxError(f"{function.describe()} " + ".  It ".join(problems))
