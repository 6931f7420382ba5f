# SPDX-License-Identifier: GPL-2.0-or-later
"""argparse, with errors of one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from .errors import VcxError, note, unknown

if TYPE_CHECKING:
    Verbs = argparse._SubParsersAction["Parser"]


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation in someone's CI file would break with a new option.
        super().__init__(allow_abbrev=False, **settings)
        self.set_defaults(parser=self)

    def add_verbs(self) -> "Verbs":
        return self.add_subparsers(required=True, parser_class=Parser)

    def error(self, message: str) -> NoReturn:
        raise VcxError(message)

    def reject(self, word: str) -> VcxError:
        if not word.startswith("-"):
            return VcxError(f"unexpected argument '{word}'; "
                            + " ".join(self.format_usage().split()))
        return unknown("option", word.partition("=")[0],
                       (name for name in self._option_string_actions
                        if name.startswith("--")))


def dispatch(parser: Parser, argv: Sequence[str]) -> int:
    """Run the handler of the verb in argv and return the exit status."""
    try:
        options, leftover = parser.parse_known_args(argv or ["--help"])
        if leftover:
            raise options.parser.reject(leftover[0])
        status: int = options.handler(options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (VcxError, OSError) as error:
        note(str(error))
        return getattr(error, "status", VcxError.status)
