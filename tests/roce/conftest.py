# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot serves most of these tests: a node for each of the drivers."""

import pytest

DRIVERS = ("vcx", "mlx5")


@pytest.fixture
def nodes(shared_guest):
    return dict(zip(DRIVERS, shared_guest(drivers=DRIVERS)))
