# SPDX-License-Identifier: GPL-2.0-or-later
"""Checking catches each program of examples/hazards/, and never its twin."""

import pytest

from support.hazards import (CHECKED, PLACES, PROGRAMS, SIZES, intact,
                             is_caught, is_clean, observe)
from vcxlib.build.paths import SOURCE
from vcxlib.cli.options import HAZARDS


def test_every_hazard_has_an_example():
    assert set().union(*PROGRAMS.values()) == set(HAZARDS)
    assert {path.stem for path in (SOURCE / "examples/hazards").glob("*.c")} \
        == {"pair", *PROGRAMS, *(f"{name}-mended" for name in PROGRAMS)}


@pytest.mark.parametrize("program", PROGRAMS)
def test_pair(shared_guest, program):
    """Each size, place and driver once."""
    nodes = shared_guest(**CHECKED)
    turn = list(PROGRAMS).index(program)
    for offset, size in enumerate(SIZES):
        case = (PLACES[(turn + offset) % 2], turn // 2 + offset, program, size)
        assert is_caught(nodes, *case)
        assert is_clean(nodes, *case)


@pytest.mark.parametrize("program", [
    "source-changed", "key-in-use-send", "key-in-use-recv", "unfenced-read",
    "unfenced-umr", "too-many-reads", "mtu-mismatch", "last-byte"])
def test_mistake_passes_unchecked(nodes, program):
    """mtu-too-large is no mistake on these nodes."""
    result, found = observe(list(nodes.values()), "loopback", 0, program, "64")
    assert (result.status, intact(result), found) == (0, 8, set()), result
