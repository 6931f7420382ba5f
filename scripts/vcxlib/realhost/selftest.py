# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx selftest: run the checks, and write a report with their context."""

import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.errors import VcxError, note
from . import OURS, report
from .checks import Verdict, cache_table, run_checks
from .function import Function
from .kernel_log import KernelLog, Message, kernel_log
from .port import Port

PROGRAM = "vcx-selftest"
EARLIER_MESSAGES = 100
EXIT_CHECK_FAILED = 1


def judge_log(log: KernelLog, messages: list[Message],
              function: Function) -> Verdict:
    if not log.is_readable:
        return Verdict("skipped", "kernel log", "/dev/kmsg cannot be read")
    names = function.names
    count = sum(each.is_complaint and each.concerns(names)
                for each in messages)
    return Verdict("FAILED" if count else "ok", "kernel log",
                   f"{count} warnings about this function")


def run_all(function: Function, port: Port, program: Path,
            log: KernelLog, messages: list[Message]) -> Iterator[Verdict]:
    """Add to messages what the kernel says meanwhile."""
    yield from run_checks(function, port, program)
    messages += log.take()
    yield judge_log(log, messages, function)


def announced(verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
    for verdict in verdicts:
        print(verdict, flush=True)
        yield verdict


def run(function: Function, program: Path, path: Path | None) -> int:
    if function.driver != OURS:
        raise VcxError(f"{OURS} does not hold {function}; first run: "
                       f"vcx bind {function}")
    if not function.rdma_devices:
        raise VcxError(f"the RDMA device of {function} is in another network "
                       "namespace")
    port = Port(function.rdma_devices[0])
    path = path or Path(time.strftime("vcx-selftest-%Y%m%d-%H%M%S.md"))

    # Root must not write through a link that another user has planted.
    with path.open("x") as file, kernel_log() as log:
        text = report.Report(file)
        text.add("System", report.system_facts())
        text.add("Card", report.card_facts(function, port.device))
        text.add("Capability pages", report.capability_pages(port))
        text.add("Kernel log before", [
            report.anonymous(each.text) for each in log.take()
            if each.concerns_rdma][-EARLIER_MESSAGES:])

        messages: list[Message] = []
        verdicts, shown = itertools.tee(announced(
            run_all(function, port, program, log, messages)))
        text.add_slowly("Checks", map(str, shown))
        text.add("Kernel log during the checks", [
            report.anonymous(each.text) for each in messages
            if each.is_complaint or each.concerns_rdma])
        text.add("Cache", cache_table(function).splitlines())
        text.add("Counters", report.counters(port.device))

    note(f"the report is in {path}")
    return EXIT_CHECK_FAILED if any(
        each.outcome == "FAILED" for each in verdicts) else 0
