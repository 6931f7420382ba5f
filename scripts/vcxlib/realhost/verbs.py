# SPDX-License-Identifier: GPL-2.0-or-later
"""The verbs' options, and the vcx command of vcx-ib-dkms.

Each handler does its own imports, which on an emulated CPU would slow every
other verb down by a third.
"""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import VcxError
from ..common.parser import Parser, dispatch, plain
from . import OURS, STOCK

if TYPE_CHECKING:
    from ..common.parser import Verbs

# Gives the path of the C program of that name.
Programs = Callable[[str], Path]
Handler = Callable[[Namespace], int]


def require_root(options: Namespace) -> None:
    if os.geteuid() and not getattr(options, "dry_run", False):
        raise VcxError(f"only root can run '{options.parser.prog}'")


def bind(options: Namespace) -> None:
    from . import binding, function

    require_root(options)
    file = options.module and options.module.resolve(strict=True)
    binding.bind(function.find(options.address), file, options.dry_run)


def unbind(options: Namespace) -> None:
    from . import binding, module

    require_root(options)
    binding.unbind(module.chosen_functions() if options.all
                   else [module.named_or_only(options.address)],
                   options.dry_run)


def selftest(options: Namespace) -> int:
    from . import module, selftest

    require_root(options)
    return selftest.run(module.named_or_only(options.address),
                        options.programs(selftest.PROGRAM), options.report)


def cannot_compare(options: Namespace) -> int:
    raise VcxError("--compare boots the emulator, which this vcx does not "
                   "have; take the file to a machine with the package vcx or "
                   "a checkout, and run it there, outside any guest")


def survey(options: Namespace) -> int:
    def refuse(names: Sequence[str], why: str) -> None:
        for name in names:
            if getattr(options, name.lstrip("-").lower()):
                raise VcxError(f"{name} {why}")

    if options.compare:
        refuse(["DEVICE", "--port", "--only"], "does not go with --compare")
        if options.against:
            refuse(["--profile", "--output"], "does not go with --against")
        comparer: Handler = options.comparer
        return comparer(options)
    refuse(["--profile", "--against"], "goes with --compare")

    from . import port, survey

    number = 1 if options.port is None else options.port
    survey.run(port.choose(options.device, number),
               options.programs(survey.PROGRAM), options.only, options.output,
               options.json)
    return 0


def probe_names(words: str) -> list[str]:
    return plain(words).replace(",", " ").split() or [words]


def add_survey_options(parser: Parser) -> None:
    add = parser.add_argument
    add("device", metavar="DEVICE", nargs="?",
        help="an RDMA device, network interface or PCI address; needed if "
             "several are active")
    add("--port", metavar="N", type=int, help="the device's port; default: 1")
    add("--only", metavar="PROBE,...", type=probe_names, action="extend",
        default=[], help="run only these probes")
    add("-o", "--output", metavar="FILE", type=Path,
        help="write the survey to this new file; default: "
             "vcx-survey-TIME.json.  With --compare, save the emulator's "
             "survey here")
    add("--json", action="store_true",
        help="print the survey, or the comparison, as JSON")
    add("--compare", metavar="FILE", type=Path,
        help="boot the profile nearest to this survey's card, and list how "
             "the two differ")
    add("--profile", metavar="NAME", type=plain,
        help="with --compare: boot this profile")
    add("--against", metavar="FILE", type=Path,
        help="with --compare: boot nothing, and use this file as the "
             "emulator's survey")


def add_verbs(verbs: "Verbs", programs: Programs,
              comparer: Handler = cannot_compare) -> None:
    def add_verb(name: str, summary: str) -> Parser:
        return verbs.add_parser(name, help=summary, description=summary)

    binder = add_verb("bind", f"switch a real card's PCI function to {OURS}")
    binder.add_argument("address", metavar="PCI-ADDRESS",
                        help="such as 0000:01:00.0")
    binder.add_argument("--module", metavar="FILE", type=Path,
                        help=f"load this {OURS}.ko, not the installed one")
    binder.set_defaults(handler=bind)

    unbinder = add_verb("unbind", f"switch a PCI function back to {STOCK}")
    target = unbinder.add_mutually_exclusive_group()
    target.add_argument("--all", action="store_true",
                        help="every function, if there are any")
    unbinder.set_defaults(handler=unbind)

    tester = add_verb("selftest", f"test {OURS} on a bound card, and report")
    tester.add_argument("--report", metavar="FILE", type=Path,
                        help="a new file; default: vcx-selftest-TIME.md")
    tester.set_defaults(handler=selftest, programs=programs)

    surveyor = add_verb("survey", "record how an mlx5 adapter behaves, or "
                        "compare a record with the emulator")
    add_survey_options(surveyor)
    surveyor.set_defaults(handler=survey, programs=programs, comparer=comparer)

    for each in target, tester:
        each.add_argument("address", metavar="PCI-ADDRESS", nargs="?",
                          help=f"needed if {OURS} holds several")
    for each in binder, unbinder:
        each.add_argument("--dry-run", action="store_true",
                          help="check, and print the steps without taking any")


def main(argv: Sequence[str], programs: Path) -> int:
    parser = Parser(prog="vcx", description=f"Try {OURS} on a ConnectX card.")
    add_verbs(parser.add_verbs(), programs.joinpath)
    return dispatch(parser, argv)
