# SPDX-License-Identifier: GPL-2.0-or-later
"""Take a running guest's adapter out of its slot, and put it back."""

from vcxlib.vm.command_line import nic_arguments


def unplug(guest):
    guest.qmp("device_del", id="vcx0")
    guest.wait_until(lambda: not guest.qmp("query-vcx"))


def plug(guest):
    """The guest's drivers have yet to find it when this returns."""
    properties = nic_arguments(guest.vm.machine)[1]
    assert not guest.qmp("human-monitor-command",
                         **{"command-line": f"device_add {properties}"})
