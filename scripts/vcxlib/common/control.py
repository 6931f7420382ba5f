# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx fault` and `vcx show`, the same on the host and in a guest."""

import copy
import itertools
import json
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .errors import VcxError, note, unknown
from .parser import Parser
from .tables import TABLES, Row

if TYPE_CHECKING:
    from .parser import Verbs

Execute = Callable[..., Any]

# The only QMP commands that a guest may send: those that these verbs and the
# agent need.  The unpaged queries are left out, as they can stall QEMU.
QMP_COMMANDS: dict[str, dict[str, type]] = {
    "query-vcx": {},
    "vcx-error-add": {"id": str, "reason": str},
    "vcx-fault-add": {"id": str, "rule": str},
    "vcx-fault-clear": {"id": str, "number": int},
    "query-vcx-page": {"id": str, "topic": str, "filter": str, "start": int,
                       "end": int, "vf": int},
}


def split_adapter(rule: str) -> tuple[str | None, str]:
    """Split a rule into the ID that adapter=N names and the other words."""
    wanted, rest = None, []
    for word in re.split("[,:]", rule):
        if match := re.fullmatch(r"\s*adapter=(?:vcx)?(\S*)\s*", word, re.I):
            if wanted:
                raise VcxError("a rule can name one adapter at most")
            wanted = f"vcx{match[1]}"
        else:
            rest.append(word)
    return wanted, ",".join(rest)


class Adapter:
    """One vcx device, reached through QMP."""

    def __init__(self, execute: Execute, wanted: str | None = None) -> None:
        adapters = {each["id"]: each for each in execute("query-vcx")}
        ids = list(adapters)
        if not ids:
            raise VcxError("this machine has no vcx adapter")
        if wanted is None and len(ids) > 1:
            raise VcxError("there are several adapters; choose with --id "
                           "from " + ", ".join(ids))
        if wanted is not None and wanted not in ids:
            raise unknown("adapter", wanted, ids)
        self._execute = execute
        self.id = wanted or ids[0]
        self.is_checking = bool(adapters[self.id].get("check"))
        self._function: dict[str, int] = {}

    def of_vf(self, number: int | None) -> "Adapter":
        """Return the adapter with its listings narrowed to one VF."""
        narrowed = copy.copy(self)
        narrowed._function = {} if number is None else {"vf": number}
        return narrowed

    def rows(self, topic: str, **arguments: int | str) -> Iterator[Row]:
        """Ask for each page only when its rows are wanted."""
        rest: dict[str, int] | None = {}
        while rest is not None:
            page = self._execute("query-vcx-page", id=self.id, topic=topic,
                                 **self._function, **arguments, **rest)
            yield from page["rows"]
            rest = page.get("rest")

    def query(self, topic: str, **arguments: int | str) -> list[Row]:
        return list(self.rows(topic, **arguments))

    def counts(self, field: str = "count") -> dict[str, int]:
        """Return "count" or "failed" for each command's name."""
        return {row["name"]: row[field] for row in self.query("commands")}

    def add_fault(self, rule: str) -> Row:
        added: Row = self._execute("vcx-fault-add", id=self.id,
                                   rule=split_adapter(rule)[1])
        return added

    def clear_faults(self, number: int | None = None) -> None:
        which = {} if number is None else {"number": number}
        self._execute("vcx-fault-clear", id=self.id, **which)


def print_json(rows: Iterable[Row]) -> None:
    """Print one array, without holding all of it."""
    texts = map(json.dumps, rows)
    print(f"[{next(texts, '')}", end="")
    for text in texts:
        print(f", {text}", end="")
    print("]")


def show(adapter: Adapter, options: Namespace) -> None:
    if options.topic == "hazards" and not adapter.is_checking:
        note("checking is off, so no hazard can be found; start the guest "
             "with --check, or the adapter with check=on")
    table = TABLES[options.topic]
    conditions = ",".join(options.conditions).split(",")
    rows = adapter.of_vf(options.vf).rows(
        options.topic, filter=",".join(map(table.condition, conditions)))
    if options.json:
        print_json(itertools.islice(rows, options.limit))
        return
    for line in table.lines(rows, options.limit):
        print(line)


def row_count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 19):
        raise ArgumentTypeError(f"'{text}' is not a number of rows")
    return int(text)


def vf_number(text: str) -> int:
    if not (match := re.fullmatch(r"(?:vf ?)?([0-9]{1,9})", text.lower())):
        raise ArgumentTypeError(f"'{text}' is not a VF, such as 0 or vf0")
    return int(match[1])


def add_fault(adapter: Adapter, options: Namespace) -> None:
    adapter.add_fault(options.rule)


def clear_faults(adapter: Adapter, options: Namespace) -> None:
    adapter.clear_faults(options.number)


def chosen_id(options: Namespace) -> str | None:
    wanted, _ = split_adapter(getattr(options, "rule", ""))
    if wanted and options.id not in (None, wanted):
        raise VcxError(f"--id {options.id} does not go with a rule for "
                       f"{wanted}")
    return wanted or options.id or None


def add_verbs(verbs: "Verbs", add_target_options: Callable[[Parser], None],
              connect: Callable[[Namespace], Execute]) -> None:
    """Add the verbs; the caller says how they reach QEMU."""
    def leaf(parent: "Verbs", name: str, summary: str,
             action: Callable[[Adapter, Namespace], None]) -> Parser:
        parser = parent.add_parser(name, help=summary, description=summary)
        parser.add_argument("--id", help="which adapter, if there are several")
        add_target_options(parser)
        parser.set_defaults(handler=lambda options: action(
            Adapter(connect(options), chosen_id(options)), options))
        if action is show:
            parser.add_argument("--json", action="store_true",
                                help="print the rows as JSON")
            parser.add_argument(
                "--filter", action="append", default=[], dest="conditions",
                metavar="NAME=VALUE",
                help="show only matching rows, as in state=error; repeatable")
            parser.add_argument("--vf", type=vf_number, metavar="N",
                                help="show this virtual function's, from 0")
            parser.add_argument("--limit", type=row_count, metavar="N",
                                help="show only the first N rows")
        return parser

    fault = verbs.add_parser(
        "fault", help="add, list or clear fault rules in a guest").add_verbs()
    leaf(fault, "add", "arm a fault rule", add_fault).add_argument(
        "rule", help="such as cmd=CREATE_MKEY,count=2")
    leaf(fault, "list", "list the armed rules", show).set_defaults(
        topic="faults")
    leaf(fault, "clear", "remove rules", clear_faults).add_argument(
        "number", nargs="?", type=int, help="only this rule; default: all")
    leaf(verbs, "show", "list the adapter's state and errors",
         show).add_argument("topic", choices=list(TABLES))
