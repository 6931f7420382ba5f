# SPDX-License-Identifier: GPL-2.0-or-later
"""Two subnets serve most of these tests, with OpenSM under either driver."""

import pytest

PAIR = ("vcx", "mlx5")
TRIO = ("mlx5", "vcx", "mlx5")


@pytest.fixture
def nodes(shared_guest):
    return dict(zip(PAIR, shared_guest(drivers=PAIR, link="ib")))


@pytest.fixture
def trio(shared_guest):
    return shared_guest(drivers=TRIO, link="ib")


@pytest.fixture
def member(trio, driver):
    """A node of the trio for each driver, which does not run OpenSM."""
    return next(guest for guest in trio[1:] if guest.driver == driver)


@pytest.fixture
def managed(shared_guest, driver):
    """The node that runs OpenSM, and one under each driver in turn."""
    return shared_guest(drivers=TRIO if driver == "vcx" else PAIR,
                        link="ib")[:2]
