# SPDX-License-Identifier: GPL-2.0-or-later
"""Failed probes.  The sweep suite has more of them, on the debug kernel."""

from support import probe
from support.mkeys import scenario_guest


def test_failed_probe(shared_guest):
    probe.fail_each_command(scenario_guest(shared_guest))
