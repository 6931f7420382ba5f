# SPDX-License-Identifier: GPL-2.0-or-later
"""How vcx reports progress and failure."""

import sys
from collections.abc import Iterable

EXIT_TIMEOUT = 124
EXIT_FAILURE = 125


class VcxError(Exception):
    """A failure of vcx itself, worded for the user."""

    status = EXIT_FAILURE


class VcxTimeout(VcxError):
    """Something took longer than it was allowed to."""

    status = EXIT_TIMEOUT


def unknown(kind: str, word: str, choices: Iterable[str]) -> VcxError:
    return VcxError(f"unknown {kind} '{word}'; choose from "
                    + ", ".join(choices))


def note(message: str) -> None:
    """Speak on standard error; standard output belongs to the command."""
    print(f"vcx: {message}", file=sys.stderr, flush=True)
