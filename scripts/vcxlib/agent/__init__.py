# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's agent, and the vcx command of a guest.

Runs inside the guest.  May import common and realhost.
"""

RELAY_SOCKET = "/run/vcx.socket"
