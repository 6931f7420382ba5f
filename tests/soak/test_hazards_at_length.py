# SPDX-License-Identifier: GPL-2.0-or-later
"""Checking never misses an example.  The roce suite tries each only twice."""

import pytest

from support.hazards import (CHECKED, PLACES, PROGRAMS, SIZES, is_caught,
                             is_clean)

RUNS = 20


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("cpus", [1, 2], ids="cpus{}".format)
def test_every_time(shared_guest, cpus, place, size, program):
    nodes = shared_guest(**CHECKED, cpus=cpus)
    counts = [sum(judge(nodes, place, turn, program, size)
                  for turn in range(RUNS)) for judge in (is_caught, is_clean)]
    assert counts == [RUNS, RUNS]
