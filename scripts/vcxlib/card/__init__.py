# SPDX-License-Identifier: GPL-2.0-or-later
"""bind, unbind and selftest: the verbs that act on this machine's own cards.

vcx-ib-dkms ships this folder, and of the rest only errors and parser.
"""

CORE, STOCK, OURS = "mlx5_core", "mlx5_ib", "vcx_ib"
