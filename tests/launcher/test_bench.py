# SPDX-License-Identifier: GPL-2.0-or-later
"""The parts of `vcx bench`.  What they measure is not for a test to judge."""

import json
from xml.etree import ElementTree

from vcxlib.bench import chart, checking, registration, traffic
from vcxlib.bench.benchmarks import report
from vcxlib.bench.result import Result, in_turn

FAST = Result("fast", "MiB/s", [90, 100, 900], [10, 10, 10], "A & B", 5)
SLOW = Result("slow", "us", [4, 4, 5], [1, 2, 3], "C", 1, {"extra": 7})


def test_ratio_is_of_medians_and_above_1_when_better():
    fast, slow = json.loads(json.dumps([FAST.as_json(), SLOW.as_json()]))
    assert fast.items() >= {"name": "fast", "ours": 100, "baseline": 10,
                            "unit": "MiB/s", "ratio": 10}.items()
    assert slow["ratio"] == 0.5
    assert "100 (90..900)" in report([FAST])
    assert "slow: extra 7" in report([SLOW])


def test_measures_take_turns():
    ticks = iter(range(10))
    assert in_turn(ticks.__next__, ticks.__next__) == [[0, 2, 4, 6, 8],
                                                       [1, 3, 5, 7, 9]]


def test_chart():
    _, met, missed = ElementTree.fromstring(chart.draw([FAST, SLOW])).findall(
        "{*}rect")
    assert (met.get("fill"), missed.get("fill")) == (chart.MET, chart.MISSED)
    assert int(met.get("width")) == chart.DECADE
    assert int(missed.get("x")) + int(missed.get("width")) == int(met.get("x"))


def test_measures_in_a_guest(vcx_guest):
    guest = vcx_guest.vm
    assert traffic.perftest([guest], traffic.LOOPBACK["loopback-bw"], 10) > 0
    read = checking.LOOPBACK["check-loopback-read"]
    assert "ib_read_bw" in read.command and traffic.perftest([guest], read, 10)


def test_counts_key_commands(shared_guest):
    """Without a cache, whose filling and ageing send commands of their own."""
    guest = shared_guest(driver="vcx", mkey_cache="off").vm
    assert registration.sample(guest, "burst 1 200").commands == 2 * 200
    pairs = registration.sample(guest, "pairs 2 100")
    assert pairs.figures[0] > 0 and pairs.commands == 2 * 200
