# SPDX-License-Identifier: GPL-2.0-or-later
"""Five minutes of random verbs, kills and rebinds on the debug kernel."""

from support.random_verbs import stress


def test_random_verbs_at_length(boot):
    """The cache refills meanwhile, and the IOMMU catches any late DMA."""
    stress(boot(driver="vcx", kernel="debug", iommu=True), seconds=300)
