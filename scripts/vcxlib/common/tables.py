# SPDX-License-Identifier: GPL-2.0-or-later
"""Format the device's QMP answers as tables."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]
Cells = Sequence[object]

# A longer table is printed as it arrives, and its columns widen on the way.
ALIGNED_ROWS = 2000


def lines(heading: Cells, rows: Iterable[Cells]) -> Iterator[str]:
    texts = (list(map(str, row)) for row in itertools.chain([heading], rows))
    widths = [0] * len(heading)
    while batch := list(itertools.islice(texts, ALIGNED_ROWS)):
        widths = [max(width, *map(len, column))
                  for width, column in zip(widths, zip(*batch))]
        for row in batch:
            yield "  ".join(map(str.ljust, row, widths)).rstrip()


def table(heading: Cells, rows: Iterable[Cells]) -> str:
    return "\n".join(lines(heading, rows))


def hexadecimal(row: Row, name: str) -> str:
    return f"{row[name]:#x}" if name in row else "-"


def yes_or_no(value: object) -> str:
    return "yes" if value else "no"


def seconds(row: Row) -> str:
    return f"{row['time'] / 1e9:.3f}"


def mkey_cells(key: Row) -> Cells:
    return [f"{key['key']:#010x}", "free" if key["free"] else "valid",
            key["mode"], key["pd"], f"{key['start']:#x}",
            key.get("length", "all"), key["capacity"], key["pbl-hop-num"],
            key["ba-pg-shift"], key["buf-pg-shift"],
            ",".join(key["access"]) or "-"]


def qp_cells(qp: Row) -> Cells:
    peer, wait = qp.get("peer", {}), qp.get("wait", {})
    return [hexadecimal(qp, "number"), qp["service"],
            qp["state"] + (",paging" if qp["paging"] else ""), qp["pd"],
            *(hexadecimal(qp, name)
              for name in ("send-cq", "receive-cq", "srq")),
            peer.get("address", "-"), hexadecimal(peer, "qp"), qp["sends"],
            qp.get("receives", "-"), qp.get("error", "-"),
            wait.get("cause", "-"), wait.get("reason", "-")]


def cq_cells(cq: Row) -> Cells:
    return [hexadecimal(cq, "number"), cq["state"], cq["size"],
            cq["entry-size"], hexadecimal(cq, "eq"), yes_or_no(cq["armed"]),
            cq["produced"], cq.get("unread", "-")]


def eq_cells(eq: Row) -> Cells:
    return [hexadecimal(eq, "number"), eq["state"], eq["size"], eq["vector"],
            hexadecimal(eq, "events"), yes_or_no(eq["armed"]), eq["produced"],
            eq["unread"]]


def object_cells(row: Row) -> Cells:
    return [row["kind"], row["count"], row["undestroyed"]]


def error_cells(error: Row) -> Cells:
    return [seconds(error), error["count"], error.get("rule", "-"),
            error["reason"]]


def hazard_cells(hazard: Row) -> Cells:
    owner = f" ({hazard['owner']})" if "owner" in hazard else ""
    return [seconds(hazard), hazard["id"], hexadecimal(hazard, "qp"),
            hazard["count"], hazard["explanation"] + owner]


def drop_cells(drop: Row) -> Cells:
    return [seconds(drop), drop["count"], drop["direction"], drop["cause"],
            drop["reason"]]


def command_cells(row: Row) -> Cells:
    return [row["name"], f"{row['opcode']:#05x}" if "opcode" in row else "-",
            row["count"], row["failed"]]


def fault_cells(fault: Row) -> Cells:
    return [fault["number"], fault["matched"], fault["fired"], fault["text"],
            fault.get("last-hit", "-")]


def function_cells(row: Row) -> Cells:
    return [row.get("vf", "PF"), row["address"], row["state"],
            "up" if row["link"] else "down", row["mac"], row.get("vlan", "-"),
            row["mtu"], row["qps"]]


def flow_cells(flow: Row) -> Cells:
    return [hexadecimal(flow, "table"), flow["type"], flow["level"],
            flow["index"], flow["hits"], flow["actions"], flow["match"]]


class Table(NamedTuple):
    heading: str
    cells: Callable[[Row], Cells]
    # For filters: the members' names, where the table has other words.
    members: Mapping[str, str] = {}

    def lines(self, rows: Iterable[Row], limit: int | None) -> Iterator[str]:
        """Omit rows whose counts are zero."""
        cells = (self.cells(row) for row in rows if row.get("count", 1))
        return lines(self.heading.split(), itertools.islice(cells, limit))

    def condition(self, text: str) -> str:
        """Translate a filter from column names to QMP member names."""
        name, equals, value = map(str.strip, text.partition("="))
        name = name.lower().replace("-", "_")
        return (self.members.get(f"{name}={value.lower()}")
                or self.members.get(name, name) + equals + value)


# Each is also a topic of query-vcx-page.
TABLES = {
    "errors": Table("SECONDS COUNT RULE REASON", error_cells),
    "hazards": Table("SECONDS ID QP COUNT EXPLANATION", hazard_cells),
    "faults": Table("NUMBER MATCHED FIRED RULE LAST_HIT", fault_cells,
                    {"rule": "text"}),
    "drops": Table("SECONDS COUNT DIRECTION CAUSE REASON", drop_cells),
    "qps": Table("QP SERVICE STATE PD SEND_CQ RECV_CQ SRQ PEER PEER_QP SENDS "
                 "RECEIVES ERROR WAIT WAIT_REASON", qp_cells,
                 {"qp": "number", "recv_cq": "receive-cq",
                  "peer": "peer.address", "peer_qp": "peer.qp",
                  "wait": "wait.cause", "wait_reason": "wait.reason",
                  "state=paging": "paging=yes"}),
    "cqs": Table("CQ STATE SIZE ENTRY EQ ARMED PRODUCED UNREAD", cq_cells,
                 {"cq": "number", "entry": "entry-size"}),
    "eqs": Table("EQ STATE SIZE VECTOR EVENTS ARMED PRODUCED UNREAD", eq_cells,
                 {"eq": "number"}),
    "objects": Table("KIND COUNT UNDESTROYED", object_cells),
    "commands": Table("COMMAND OPCODE COUNT FAILED", command_cells,
                      {"command": "name"}),
    "mkeys": Table("KEY STATE MODE PD START LENGTH CAPACITY HOPS BA_SHIFT "
                   "BUF_SHIFT ACCESS", mkey_cells,
                   {"state=free": "free=yes", "state=valid": "free=no",
                    "hops": "pbl-hop-num", "ba_shift": "ba-pg-shift",
                    "buf_shift": "buf-pg-shift"}),
    "functions": Table("VF ADDRESS STATE LINK MAC VLAN MTU QPS",
                       function_cells,
                       {"link=up": "link=yes", "link=down": "link=no"}),
    "flows": Table("TABLE TYPE LEVEL INDEX HITS ACTIONS MATCH", flow_cells),
}
