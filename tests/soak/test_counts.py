# SPDX-License-Identifier: GPL-2.0-or-later
"""One process has as many objects as the driver says that there can be."""

import pytest

from support.limits import COUNTS, REACHED

STOCK_ONLY = {"max_rwq_indirection_tables", "max_wq_type_rq"}
CASES = [(driver, name) for name in COUNTS for driver in ("vcx", "mlx5")
         if driver == "mlx5" or name not in STOCK_ONLY]


@pytest.mark.parametrize("driver, name", CASES)
def test_count(boot, driver, name):
    """Destroying them all would take as long again, so the guest just ends."""
    guest = boot(driver=driver, memory="8G", cpus=1)
    job = guest.start(["reach-limits", name])
    print(job.wait_for_output(REACHED, timeout=4 * 3600)[0])
