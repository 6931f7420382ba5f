# SPDX-License-Identifier: GPL-2.0-or-later
"""Two nodes with stock mlx5_ib, which alone offers the extensions."""

import pytest

from support.peers import Ends

DRIVERS = ("mlx5", "mlx5")


@pytest.fixture
def pair(shared_guest):
    return Ends(*shared_guest(drivers=DRIVERS))


@pytest.fixture
def checked_pair(shared_guest):
    return Ends(*shared_guest(drivers=DRIVERS, device={"check": "on"}))
