# SPDX-License-Identifier: GPL-2.0-or-later
"""The three verbs' options, and the vcx command of vcx-ib-dkms.

Each handler does its own imports, which on an emulated CPU would slow every
other verb down by a third.
"""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import VcxError
from ..common.parser import Parser, dispatch
from . import OURS, STOCK

if TYPE_CHECKING:
    from ..common.parser import Verbs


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
                        options.programs, options.report)


def add_verbs(verbs: "Verbs", programs: Path) -> None:
    """selftest looks for loopback-write in programs, and then on PATH."""
    def add_verb(name: str, summary: str) -> Parser:
        return verbs.add_parser(name, help=summary, description=summary)

    binder = add_verb("bind", f"move a function of this machine to {OURS}")
    binder.add_argument("address", metavar="PCI-ADDRESS",
                        help="such as 0000:01:00.0")
    binder.add_argument("--module", metavar="FILE", type=Path,
                        help=f"load this {OURS}.ko, not the installed one")
    binder.set_defaults(handler=bind)

    unbinder = add_verb("unbind", f"return a function to {STOCK}")
    target = unbinder.add_mutually_exclusive_group()
    target.add_argument("--all", action="store_true",
                        help="every function, if there are any")
    unbinder.set_defaults(handler=unbind)

    tester = add_verb("selftest", f"try {OURS} on a function, and report")
    tester.add_argument("--report", metavar="FILE", type=Path,
                        help="a new file; default: vcx-selftest-TIME.md")
    tester.set_defaults(handler=selftest, programs=programs)

    for each in target, tester:
        each.add_argument("address", metavar="PCI-ADDRESS", nargs="?",
                          help=f"needed if {OURS} holds several")
    for each in binder, unbinder:
        each.add_argument("--dry-run", action="store_true",
                          help="check, and print the steps without taking any")


def main(argv: Sequence[str], programs: Path) -> int:
    parser = Parser(prog="vcx", description=f"Try {OURS} on a ConnectX card.")
    add_verbs(parser.add_verbs(), programs)
    return dispatch(parser, argv)
