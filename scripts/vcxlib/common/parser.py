# SPDX-License-Identifier: GPL-2.0-or-later
"""argparse, with errors of one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from .. import VERSION
from .errors import VcxError, note, unknown

if TYPE_CHECKING:
    Verbs = argparse._SubParsersAction["Parser"]


def plain(word: str) -> str:
    """Names are in lower case and have dashes, however they are typed."""
    return word.lower().replace("_", "-")


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation in someone's CI file would break with a new option.
        super().__init__(allow_abbrev=False, **settings)
        self.set_defaults(parser=self)

    def add_verbs(self, required: bool = True) -> "Verbs":
        if " " not in self.prog:
            self.add_argument("--version", action="version",
                              version=f"vcx {VERSION}")
        return self.add_subparsers(required=required, parser_class=Parser)

    def error(self, message: str) -> NoReturn:
        raise VcxError(message)

    def _get_value(self, action: argparse.Action, arg_string: str) -> Any:
        # For a verb, this is called with every word that follows.
        if action.nargs != argparse.PARSER \
                and plain(arg_string) in (action.choices or ()):
            arg_string = plain(arg_string)
        return super()._get_value(action, arg_string)

    def _get_values(self, action: argparse.Action,
                    arg_strings: list[str]) -> Any:
        # Before Python 3.13, argparse turns the value "--" into a list.
        if action.option_strings and arg_strings == ["--"]:
            value = self._get_value(action, "--")
            self._check_value(action, value)
            return value
        return super()._get_values(action, arg_strings)

    def reject(self, word: str) -> VcxError:
        if not word.startswith("-"):
            return VcxError(f"unexpected argument '{word}'; "
                            + " ".join(self.format_usage().split()))
        return unknown("option", word.partition("=")[0],
                       (name for name in self._option_string_actions
                        if name.startswith("--")))


def describe(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return (f"{error.filename}: " if error.filename else "") + error.strerror


def dispatch(parser: Parser, argv: Sequence[str]) -> int:
    """Run the handler of the verb in argv and return the exit status."""
    try:
        try:
            options, leftover = parser.parse_known_args(argv or ["--help"])
            if leftover:
                raise options.parser.reject(leftover[0])
            status: int = options.handler(options) or 0
            return status
        finally:
            flush_output()
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (VcxError, OSError) as error:
        note(describe(error))
        return getattr(error, "status", VcxError.status)


def flush_output() -> None:
    for stream, name in ((sys.stdout, "standard output"),
                         (sys.stderr, "standard error")):
        try:
            if stream:
                stream.flush()
        except OSError as error:
            # Python would try again at exit, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise OSError(error.errno, error.strerror, name) from None
