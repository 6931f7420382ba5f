# SPDX-License-Identifier: GPL-2.0-or-later
"""How vcx reports progress and failure."""

import contextlib
import os
from collections.abc import Iterable

EXIT_HAZARD = 123
EXIT_TIMEOUT = 124
EXIT_FAILURE = 125
LONGEST_QUOTE = 1024


class VcxError(Exception):
    """A failure of vcx itself, worded for the user."""

    status = EXIT_FAILURE


class VcxTimeout(VcxError):
    """Something took longer than it was allowed to."""

    status = EXIT_TIMEOUT


def unknown(kind: str, word: str, choices: Iterable[str]) -> VcxError:
    return VcxError(f"unknown {kind} '{word}'; choose from "
                    + ", ".join(choices))


def printable(text: str) -> str:
    """Escape and shorten text from a guest for one line of a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1]
                   for each in text[:LONGEST_QUOTE].expandtabs())


def note(message: str) -> None:
    """Print to standard error; standard output belongs to the command."""
    # Unbuffered and never failing: the exit status must survive a full disk.
    with contextlib.suppress(OSError):
        os.write(2, f"vcx: {message}\n".encode(errors="backslashreplace"))
