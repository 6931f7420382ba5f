# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run --sweep`: fail each event that a command causes, one at a time.

The RDMA driver is unloaded and loaded again after each pass.  That gives
every pass the same cache, and shows which objects nobody has destroyed.
"""

import collections
import contextlib
import itertools
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..common.errors import (LONGEST_QUOTE, VcxError, VcxTimeout, note,
                             printable, unknown)
from ..common.parser import Parser
from ..common.tables import Row
from ..vm import hazards, hostfiles, qemu, streams, subnets
from ..vm.agent_link import Process
from ..vm.guest import Vm
from ..vm.machine import Machine, node_file
from ..vm.session import assign_rules, build_for, session
from .machines import current_folder, machines_from
from .outcome import Outcome, Pass
from .signals import Forwarder, Signalled

TARGETS = ["cmd", "umr", "wqe", "packet", "cq", "page"]
SCHEDULE_WORDS = ["after", "count", "every", "probability"]
NEVER = 2**64 - 1
# If a command repeats more often in a row, only its first, second and last
# occurrences are made to fail.
LONGEST_FULL_RUN = 16
UNLOAD_DEADLINE = 120
UNLOAD = """
for module in vcx_ib mlx5_ib; do
    if test -d /sys/module/$module; then rmmod $module; fi
done
case $VCX_LINK in
ib) set -- /sys/bus/pci/drivers/mlx5_core/*/mlx5_core.rdma.* ;;
*) set -- /sys/bus/pci/drivers/mlx5_core/*/net/* ;;
esac
test -d "$1" -a $# -ge $VCX_ADAPTERS || modprobe -r mlx5_core
"""


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--sweep", metavar="RULE",
        help="rerun the command once for each event that RULE matches, "
             "failing only that event")
    add("--sweep-json", metavar="FILE", type=Path,
        help="write the sweep's results here, as JSON")
    add("--sweep-junit", metavar="FILE", type=Path,
        help="write the sweep's results here, as JUnit XML")


def plan(rule: str, runs: Sequence[Row], names: Mapping[int, str]
         ) -> Iterator[str]:
    """Yield a rule for each match that is worth failing."""
    # Count per opcode, so that unrelated commands cannot shift the target.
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
        began = time.monotonic()
        try:
            self._run_command(attempt)
            if not self._guest.console.splat:
                before, self._objects = self._objects, self._reload()
                attempt.left = self._objects - before
        except VcxError as error:
            attempt.splat = bool(self._guest.console.splat)
            attempt.hang = isinstance(error, VcxTimeout) or not attempt.splat
            raise
        finally:
            attempt.seconds = time.monotonic() - began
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
                # Standard output is reserved for the table of results.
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
        self._guest.bring_up_core()
        objects = collections.Counter({
            row["kind"]: row["count"] - row["undestroyed"]
            for row in self._adapter.query("objects")})
        self._guest.bring_up()
        subnets.form([self._guest])
        return objects


def check(machines: Sequence[Machine], options: Namespace) -> None:
    if len(machines) > 1:
        raise VcxError("--sweep is for a single node")
    if options.gdb or options.root == "host":
        raise VcxError("--sweep cannot be combined with --gdb or --root host")
    build_for(machines)
    assign_rules(machines, options.fault)
    rule, = qemu.check(machines[0], [options.sweep], "--sweep")
    if rule["target"] not in TARGETS:
        raise unknown("target for --sweep", rule["target"], TARGETS)
    for word in SCHEDULE_WORDS:
        if word in rule:
            raise VcxError(f"--sweep: leave '{word}' out of the rule; the "
                           "sweep sets that itself")


def count_events(bench: Bench, guest: Vm, rule: str) -> list[str]:
    """Run the command undisturbed, and return the rules to try."""
    attempt = Pass(f"{rule},after={NEVER}")
    bench.try_out(attempt)
    if attempt.status:
        raise VcxError(f"the command exits with {attempt.status} even "
                       "without a fault")
    if attempt.left:
        raise VcxError("even without a fault these are left behind: "
                       + attempt.left_in_words())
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


def passes(machines: Sequence[Machine], options: Namespace,
           report: hazards.Report) -> Iterator[Pass]:
    """Yield each finished pass.  Reboot only after a hang or splat."""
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
            attempt.message = str(error)
            yield attempt
        if not pending:
            return


def write(text: str, path: Path, machine: Machine) -> None:
    try:
        with open(hostfiles.create(path, machine.exposed), "w") as file:
            print(text, file=file)
    except OSError as error:
        raise hostfiles.cannot_write(path, error) from None


def write_files(outcome: Outcome, options: Namespace, machine: Machine,
                is_final: bool) -> None:
    for path, text in ((options.sweep_json, outcome.as_json()),
                       (options.sweep_junit, outcome.as_junit())):
        # A pipe or a terminal cannot be rewritten, so write it only once.
        if path and (is_final or path.is_file() or not path.exists()):
            write(text, path, machine)


def run(options: Namespace) -> int:
    machines, report = machines_from(options), hazards.Report()
    outcome = Outcome(options.sweep, options.command, options.allow_splat)
    # Write now: a bad path fails early, and stale results are replaced.
    write_files(outcome, options, machines[0], is_final=False)
    try:
        # One by one, so that an interruption does not cost the results.
        for attempt in passes(machines, options, report):
            outcome.passes.append(attempt)
        outcome.error = None
    except VcxError as error:
        outcome.error = str(error)
        raise
    finally:
        outcome.hazards = bool(report.status(0))
        try:
            write_files(outcome, options, machines[0], is_final=True)
        finally:
            if outcome.passes:
                print(outcome.as_table(), flush=True)
    return report.status(int(outcome.has_failures()))
