# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command inside a guest, which asks the launcher."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..common import control
from ..common.channel import EXEC_VARIABLE
from ..common.parser import Parser, dispatch
from ..realhost import verbs as realhost
from .asking import relay


def main(argv: Sequence[str]) -> int:
    parser = Parser(prog="vcx", description="Inspect this guest's adapter.")
    verbs = parser.add_verbs()
    control.add_verbs(verbs, lambda leaf: None, lambda options: relay)
    realhost.add_verbs(verbs, Path("/usr/local/bin").joinpath)
    barrier = verbs.add_parser("barrier", help="wait for all nodes")
    barrier.add_argument("name", help="the same word on every node")
    barrier.set_defaults(
        handler=lambda options: relay("barrier", name=options.name,
                                      party=os.environ.get(EXEC_VARIABLE, "")))
    return dispatch(parser, argv)
