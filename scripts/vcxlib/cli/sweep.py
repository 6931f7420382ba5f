# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run --sweep`: fail each event that a command causes, one at a time.

The RDMA driver is unloaded and loaded again after each pass.  That gives
every pass the same cache, and shows which objects nobody has destroyed.
"""

import collections
import contextlib
import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

from ..common.errors import (LONGEST_QUOTE, VcxError, VcxTimeout, note,
                             printable, unknown)
from ..common.tables import Row, table, yes_or_no
from ..vm import hazards, qemu, streams
from ..vm.agent_link import Process
from ..vm.guest import Vm
from ..vm.machine import Machine, node_file
from ..vm.session import assign_rules, build_for, session
from .options import current_folder, machines_from
from .signals import Forwarder, Signalled

TARGETS = ["cmd", "umr", "wqe", "packet", "cq", "page"]
SCHEDULE_WORDS = ["after", "count", "every", "probability"]
HEADING = ["RULE", "FIRED", "STATUS", "HANG", "SPLAT", "LEFT_BEHIND"]
NEVER = 2**64 - 1
# Of a longer run, only the first, second and last are tried.
LONGEST_FULL_RUN = 16
UNLOAD_DEADLINE = 120
UNLOAD = """
for module in vcx_ib mlx5_ib; do
    if test -d /sys/module/$module; then rmmod $module; fi
done
set -- /sys/bus/pci/drivers/mlx5_core/*/net/*
test -d "$1" -a $# -ge $VCX_ADAPTERS || modprobe -r mlx5_core
"""


@dataclasses.dataclass
class Pass:
    rule: str
    status: int | None = None
    matched: int = 0
    fired: bool = False
    hang: bool = False
    splat: bool = False
    # Unknown after a hang or splat.
    left: dict[str, int] | None = None
    matches: list[Row] = dataclasses.field(default_factory=list)

    def cells(self) -> list[str]:
        status = "-" if self.status is None else str(self.status)
        left = "?" if self.left is None else ", ".join(
            f"{kind}: {count}" for kind, count in self.left.items())
        return [self.rule, yes_or_no(self.fired), status, yes_or_no(self.hang),
                yes_or_no(self.splat), left or "-"]


def plan(rule: str, runs: Sequence[Row], names: Mapping[int, str]
         ) -> Iterator[str]:
    """Yield a rule for each match that is worth failing."""
    # Counting each opcode apart keeps other commands from shifting the aim.
    earlier: collections.Counter[str] = collections.Counter()
    for run in runs:
        own, count = rule, run["count"]
        if "opcode" in run:
            if run["opcode"] not in names:
                continue
            own = rule.replace("cmd=any", f"cmd={names[run['opcode']]}")
        for offset in (range(count) if count <= LONGEST_FULL_RUN
                       else (0, 1, count - 1)):
            yield f"{own},after={earlier[own] + offset},count=1"
        earlier[own] += count


class Bench:
    """A guest that is in the same state before each pass."""

    def __init__(self, guest: Vm, options: Namespace) -> None:
        self._guest = guest
        self._options = options
        self._adapter = guest.adapters_for(options.sweep)[0]
        self._adapters = guest.adapters
        self._own_rules = {
            (each.id, fault["number"]) for each in self._adapters
            for fault in each.query("faults")}
        self._objects = self._reload()

    def try_out(self, attempt: Pass) -> None:
        """Fill in what happens.  After an error the guest is of no use."""
        try:
            self._run_command(attempt)
            if not self._guest.console.splat:
                before, self._objects = self._objects, self._reload()
                attempt.left = self._objects - before
        except VcxError as error:
            attempt.splat = bool(self._guest.console.splat)
            attempt.hang = isinstance(error, VcxTimeout) or not attempt.splat
            raise
        if splat := self._guest.console.splat:
            attempt.splat = True
            raise VcxError(splat)

    def _run_command(self, attempt: Pass) -> None:
        armed = self._adapter.add_fault(attempt.rule)
        attempt.rule = armed["text"]
        if len(self._adapters) > 1:
            attempt.rule = f"adapter={self._adapter.id},{attempt.rule}"
        for rule in self._options.fault:
            self._guest.add_fault(rule)

        try:
            process = self._await_command()
            attempt.status = process.status
        finally:
            # After a panic there is no QEMU to ask.
            with contextlib.suppress(VcxError):
                self._read_rule(attempt, armed["number"])
        for adapter in self._adapters:
            for fault in adapter.query("faults"):
                if (adapter.id, fault["number"]) not in self._own_rules:
                    adapter.clear_faults(fault["number"])
        process.kill()

    def _await_command(self) -> Process:
        """A signal reaches the command, and then ends the sweep."""
        options, forwarder = self._options, Forwarder()
        try:
            with forwarder.listening():
                # Standard output is the table's.
                process = self._guest.spawn(
                    options.command, streams.to_stderr, streams.to_stderr,
                    cwd=current_folder(), env=dict(options.env),
                    user=options.user)
                forwarder.forward_to([process])
                process.close_input()
                process.wait(options.timeout or None)
        finally:
            if forwarder.received:
                raise Signalled(forwarder.received)
        return process

    def _read_rule(self, attempt: Pass, number: int) -> None:
        for fault in self._adapter.query("faults"):
            if fault["number"] == number:
                attempt.matched = fault["matched"]
                attempt.fired = bool(fault["fired"])
                attempt.matches = self._adapter.query("fault-matches",
                                                      number=number)

    def _reload(self) -> collections.Counter[str]:
        """Return the objects that exist while no RDMA driver does."""
        said = bytearray()

        def keep(data: bytes) -> None:
            said.extend(data[:LONGEST_QUOTE - len(said)])

        process = self._guest.spawn(["sh", "-ec", UNLOAD], keep, keep)
        try:
            if process.wait(UNLOAD_DEADLINE):
                raise VcxError("the driver does not unload: " + printable(
                    said.decode(errors="replace").strip()))
        except VcxTimeout:
            raise VcxTimeout("the driver hangs as it unloads") from None
        self._guest.bring_up_ethernet()
        objects = collections.Counter({
            row["kind"]: row["count"] - row["undestroyed"]
            for row in self._adapter.query("objects")})
        self._guest.bring_up()
        return objects


def check(machines: Sequence[Machine], options: Namespace) -> None:
    if len(machines) > 1:
        raise VcxError("--sweep is for a single node")
    if options.gdb or options.root == "host":
        raise VcxError("--sweep goes with neither --gdb nor --root host")
    build_for(machines)
    assign_rules(machines, options.fault)
    rule, = qemu.check(machines[0], [options.sweep], "--sweep")
    if rule["target"] not in TARGETS:
        raise unknown("target for --sweep", rule["target"], TARGETS)
    for word in SCHEDULE_WORDS:
        if word in rule:
            raise VcxError(f"--sweep: '{word}' is for the sweep to choose")


def count_events(bench: Bench, guest: Vm, rule: str) -> list[str]:
    """Run the command undisturbed, and return the rules to try."""
    attempt = Pass(f"{rule},after={NEVER}")
    bench.try_out(attempt)
    if attempt.status:
        raise VcxError(f"the command exits with {attempt.status} even "
                       "without a fault")
    if attempt.left:
        raise VcxError("even without a fault these are left behind: "
                       + attempt.cells()[-1])
    rule = attempt.rule.removesuffix(f",after={NEVER}")
    rules = list(plan(rule, attempt.matches, {
        row["opcode"]: row["name"] for row in guest.adapter.query("commands")
        if "opcode" in row}))
    listed = sum(run["count"] for run in attempt.matches)
    note(f"'{rule}' matches {attempt.matched} times; trying {len(rules)}"
         + (f" of the first {listed}" if listed < attempt.matched else ""))
    if not rules and guest.machine.mkey_cache == "warm" \
            and "CREATE_MKEY" in rule:
        note("a warm cache sends no CREATE_MKEY, so try --mkey-cache cold or "
             "off")
    return rules


def passes(options: Namespace, report: hazards.Report) -> Iterator[Pass]:
    """Yield each pass when it is over, booting anew only when it must."""
    machines = machines_from(options)
    check(machines, options)
    pending: collections.deque[str] | None = None
    for boot in itertools.count():
        attempt = None
        try:
            with session(machines, name=options.name, report=report,
                         console=options.console
                         and node_file(options.console, boot)) as (guest,):
                bench = Bench(guest, options)
                if pending is None:
                    pending = collections.deque(
                        count_events(bench, guest, options.sweep))
                while pending:
                    attempt = Pass(pending.popleft())
                    note(f"trying {attempt.rule}; {len(pending)} more to go")
                    bench.try_out(attempt)
                    yield attempt
                    attempt = None
        except VcxError as error:
            if not attempt:
                raise
            note(f"{attempt.rule}: {error}")
            yield attempt
        if not pending:
            return


def run(options: Namespace) -> int:
    done: list[Pass] = []
    report = hazards.Report()
    try:
        # One by one, so that an interruption does not cost the results.
        for attempt in passes(options, report):
            done.append(attempt)
    finally:
        if done:
            print(table(HEADING, [each.cells() for each in done]), flush=True)
    return report.status(int(any(
        attempt.hang or attempt.left
        or (attempt.splat and not options.allow_splat) for attempt in done)))
