# SPDX-License-Identifier: GPL-2.0-or-later
"""The part of vcx that runs inside the guest."""

RELAY_SOCKET = "/run/vcx.socket"
