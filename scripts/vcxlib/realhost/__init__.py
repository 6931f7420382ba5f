# SPDX-License-Identifier: GPL-2.0-or-later
"""bind, unbind, selftest and survey: the verbs for this machine's own cards.

Runs wherever there is a card: vcx-ib-dkms ships it, and so does a guest.
May import common.
"""

from pathlib import Path

CORE, STOCK, OURS = "mlx5_core", "mlx5_ib", "vcx_ib"
DEBUGFS = Path("/sys/kernel/debug")
