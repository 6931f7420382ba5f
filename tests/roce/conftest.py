# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot serves most of these tests: a node for each of the drivers."""

import pytest

from support.peers import Ends

DRIVERS = ("vcx", "mlx5")


@pytest.fixture
def nodes(shared_guest):
    return dict(zip(DRIVERS, shared_guest(drivers=DRIVERS)))


def choose(nodes, names):
    return Ends(*(nodes[name] for name in names.split("-to-")))


@pytest.fixture(params=["vcx-to-mlx5", "mlx5-to-vcx"])
def apart(request, nodes):
    """Each driver is the client once and the server once."""
    return choose(nodes, request.param)


@pytest.fixture(params=["vcx-to-vcx", "mlx5-to-mlx5", "vcx-to-mlx5",
                        "mlx5-to-vcx"])
def ends(request, nodes):
    """The same, and both ends in one guest too."""
    return choose(nodes, request.param)
