# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's answers as tables."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [heading, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip()
                     for row in cells)


def hexadecimal(row: Row, name: str) -> str:
    return f"{row[name]:#x}" if name in row else "-"


def yes_or_no(value: object) -> str:
    return "yes" if value else "no"


def mkey_table(mkeys: list[Row]) -> str:
    return table(
        ["KEY", "STATE", "MODE", "PD", "START", "LENGTH", "CAPACITY", "HOPS",
         "BA_SHIFT", "BUF_SHIFT", "ACCESS"],
        [[f"{key['key']:#010x}", "free" if key["free"] else "valid",
          key["mode"], key["pd"], f"{key['start']:#x}",
          key.get("length", "all"), key["capacity"], key["pbl-hop-num"],
          key["ba-pg-shift"], key["buf-pg-shift"],
          ",".join(key["access"]) or "-"] for key in mkeys])


def qp_table(qps: list[Row]) -> str:
    return table(
        ["QP", "SERVICE", "STATE", "PD", "SEND_CQ", "RECV_CQ", "SRQ", "PEER",
         "PEER_QP", "SENDS", "RECEIVES", "ERROR"],
        [[hexadecimal(qp, "number"), qp["service"],
          qp["state"] + (",paging" if qp["paging"] else ""), qp["pd"],
          *(hexadecimal(qp, name)
            for name in ("send-cq", "receive-cq", "srq")),
          qp.get("peer", {}).get("address", "-"),
          hexadecimal(qp.get("peer", {}), "qp"), qp["sends"],
          qp.get("receives", "-"), qp.get("error", "-")] for qp in qps])


def cq_table(cqs: list[Row]) -> str:
    return table(
        ["CQ", "STATE", "SIZE", "ENTRY", "EQ", "ARMED", "PRODUCED", "UNREAD"],
        [[hexadecimal(cq, "number"), cq["state"], cq["size"], cq["entry-size"],
          hexadecimal(cq, "eq"), yes_or_no(cq["armed"]), cq["produced"],
          cq.get("unread", "-")] for cq in cqs])


def eq_table(eqs: list[Row]) -> str:
    return table(
        ["EQ", "STATE", "SIZE", "VECTOR", "EVENTS", "ARMED", "PRODUCED",
         "UNREAD"],
        [[hexadecimal(eq, "number"), eq["state"], eq["size"], eq["vector"],
          hexadecimal(eq, "events"), yes_or_no(eq["armed"]), eq["produced"],
          eq["unread"]] for eq in eqs])


def object_table(kinds: list[Row]) -> str:
    return table(["KIND", "COUNT", "UNDESTROYED"],
                 [[row["kind"], row["count"], row["undestroyed"]]
                  for row in kinds if row["count"]])


def error_table(errors: list[Row]) -> str:
    return table(["SECONDS", "COUNT", "RULE", "REASON"],
                 [[f"{error['time'] / 1e9:.3f}", error["count"],
                   error.get("rule", "-"), error["reason"]]
                  for error in errors])


def command_table(commands: list[Row]) -> str:
    return table(
        ["COMMAND", "OPCODE", "COUNT", "FAILED"],
        [[row["name"], f"{row['opcode']:#05x}" if "opcode" in row else "-",
          row["count"], row["failed"]] for row in commands if row["count"]])


def fault_table(faults: list[Row]) -> str:
    return table(["NUMBER", "MATCHED", "FIRED", "RULE", "LAST_HIT"],
                 [[fault["number"], fault["matched"], fault["fired"],
                   fault["text"], fault.get("last-hit", "-")]
                  for fault in faults])


# Each is also the end of a QMP command's name.
TABLES = {"errors": error_table, "faults": fault_table, "qps": qp_table,
          "cqs": cq_table, "eqs": eq_table, "objects": object_table,
          "commands": command_table, "mkeys": mkey_table}
