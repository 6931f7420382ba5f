# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx selftest: run the checks, and write down all that bears on them."""

import shutil
import time
from pathlib import Path

from ..common.errors import VcxError, note
from . import OURS, report
from .checks import Verdict, cache_table, run_checks
from .function import Function
from .kernel_log import KernelLog, Message, kernel_log

PROGRAM = "loopback-write"
EARLIER_MESSAGES = 100
EXIT_CHECK_FAILED = 1


def find_program(folder: Path) -> Path:
    if found := shutil.which(PROGRAM, path=folder) or shutil.which(PROGRAM):
        return Path(found)
    raise VcxError(f"{PROGRAM} is neither in {folder} nor on PATH; in a "
                   "checkout, 'vcx build programs' makes it")


def judge_log(log: KernelLog, messages: list[Message]) -> Verdict:
    if not log.is_readable:
        return Verdict("skipped", "kernel log", "/dev/kmsg cannot be read")
    count = sum(each.is_complaint and each.concerns_rdma for each in messages)
    return Verdict("FAILED" if count else "ok", "kernel log",
                   f"{count} warnings from the RDMA drivers")


def run(function: Function, programs: Path, path: Path | None) -> int:
    if function.driver != OURS:
        raise VcxError(f"{OURS} does not hold {function}; first run: "
                       f"vcx bind {function}")
    if not function.rdma_devices:
        raise VcxError(f"the RDMA device of {function} is in another network "
                       "namespace")
    device, program = function.rdma_devices[0], find_program(programs)
    path = path or Path(time.strftime("vcx-selftest-%Y%m%d-%H%M%S.md"))

    # Root must not write through a link that waits in a shared folder.
    with path.open("x") as file, kernel_log() as log:
        text = report.Report(file)
        text.add("System", report.system_facts())
        text.add("Card", report.card_facts(function, device))
        text.add("Kernel log before", [
            report.anonymous(each.text) for each in log.take()
            if each.concerns_rdma][-EARLIER_MESSAGES:])

        verdicts = list(run_checks(function, device, program))
        messages = log.take()
        verdicts.append(judge_log(log, messages))

        text.add("Checks", map(str, verdicts))
        text.add("Kernel log during the checks", [
            report.anonymous(each.text) for each in messages
            if each.is_complaint or each.concerns_rdma])
        text.add("Cache", cache_table(function).splitlines())
        text.add("Counters", report.counters(device))

    print(*verdicts, sep="\n")
    note(f"the report is in {path}")
    return EXIT_CHECK_FAILED if any(
        each.outcome == "FAILED" for each in verdicts) else 0
