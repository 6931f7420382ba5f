# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernel's fault injection."""

import contextlib

from support.harness import DEBUG_KERNEL
from vcxlib.build.kernel import debug_kernel

DEBUGFS = "/sys/kernel/debug"
# With these, an injector is off, and silent when it is turned on.
AT_REST = {"probability": 0, "interval": 1, "times": -1, "verbose": 0,
           "task-filter": 0, "ignore-gfp-wait": 1, "stacktrace-depth": 32,
           "require-start": 0, "require-end": 2**64 - 1,
           "reject-start": 0, "reject-end": 0}


def set_knobs(guest, injector, knobs):
    guest.run(f"cd {DEBUGFS}/{injector}; " + "; ".join(
        f"echo {value} > {name}" for name, value in knobs.items()))


@contextlib.contextmanager
def failing(guest, injector, **knobs):
    """Set the knobs of failslab or fail_page_alloc, with "_" for "-"."""
    wanted = {name.replace("_", "-"): value for name, value in knobs.items()}
    probability = wanted.pop("probability", 100)
    set_knobs(guest, injector, AT_REST | {"ignore-gfp-wait": 0} | wanted)
    set_knobs(guest, injector, {"probability": probability})
    yield
    set_knobs(guest, injector, AT_REST)


def code_of(guest, module):
    """Return the first address of a module's code, and one past the last."""
    addresses = [int(word, 16) for word in guest.run(
        f"awk '$2 ~ /^[tT]$/ && $4 == \"[{module}]\" {{ print $1 }}' "
        "/proc/kallsyms").stdout.split()]
    return min(addresses), max(addresses) + 1


def called_by(guest, module):
    """Return the knobs that confine failures to calls from a module."""
    start, end = code_of(guest, module)
    return {"require_start": start, "require_end": end}


def not_within(function):
    """Return the knobs that spare what a function of vmlinux allocates."""
    table = debug_kernel(DEBUG_KERNEL).tree / "System.map"
    symbols = [line.split() for line in table.read_text().splitlines()]
    at = [name for _, _, name in symbols].index(function)
    return {"reject_start": int(symbols[at][0], 16),
            "reject_end": int(symbols[at + 1][0], 16)}
