# SPDX-License-Identifier: GPL-2.0-or-later
"""bind, unbind and selftest: the verbs that act on this machine's own cards.

Runs wherever there is a card: vcx-ib-dkms ships it, and so does a guest.
May import common.
"""

CORE, STOCK, OURS = "mlx5_core", "mlx5_ib", "vcx_ib"
