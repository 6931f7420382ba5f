# SPDX-License-Identifier: GPL-2.0-or-later
"""The comparison of the drivers, on each card and on the newest kernel."""

import pytest

from support.both_drivers import SETUPS, compare


@pytest.mark.parametrize("setup", list(SETUPS)[1:])
def test_every_difference_is_listed(boot, setup):
    compare(boot, setup)
