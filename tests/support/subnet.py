# SPDX-License-Identifier: GPL-2.0-or-later
"""Looking at an InfiniBand subnet, and changing it, as its operator would."""

import re

# Milliseconds for the programs of infiniband-diags, on a busy host.
PATIENT = "-t 20000"
PORT = "/sys/class/infiniband/$VCX_DEV/ports/1"
STOP_OPENSM = "pkill -KILL opensm; while pgrep opensm; do sleep 0.1; done"
# OpenSM reads its files again, and sweeps.
RECONFIGURE = "pkill -HUP opensm"


def fields(guest, command):
    """Parse lines such as "Name: value", "Name:...value" or "name..value"."""
    return dict(re.findall(r"^\s*(\w[\w ]*?)(?:: |:?\.+)(.*)$",
                           guest.run(command).stdout, re.M))


def switch_lid(guest):
    return int(fields(guest, f"smpquery {PATIENT} -D portinfo 0,1 0")["Lid"])


def await_ping(client, server):
    client.wait_until(f"ping -c 1 -W 1 {server.addr}")


class Events:
    """What ibv_asyncwatch reports of a port from now on."""

    def __init__(self, guest):
        self._job = guest.start("stdbuf -oL ibv_asyncwatch -d $VCX_DEV")
        self._job.wait_for_output("async event FD")

    @property
    def names(self):
        return re.findall(r"event_type IBV_EVENT_(\w+)", self._job.stdout)

    def wait_for(self, name):
        self._job.wait_for_output(f"IBV_EVENT_{name} ")
