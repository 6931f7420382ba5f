# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command.  docs/architecture.md has a map of these modules."""

import signal

# meson.build has it too.
VERSION = "0.1.0"


def end_quietly_on_interrupt() -> None:
    """Have Ctrl-C end a command as it does others, with no traceback.

    Python is started with the signal blocked, and this unblocks it.
    """
    if signal.getsignal(signal.SIGINT) == signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
