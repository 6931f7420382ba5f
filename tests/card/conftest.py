# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that have the programs of those who run a card."""

import pytest

from support.peers import Ends

PACKAGES = ["dpdk", "dpdk-dev", "mstflint"]


@pytest.fixture
def equipped(shared_guest):
    return Ends(*shared_guest(drivers=("mlx5", "vcx"), cpus=2,
                              packages=PACKAGES, device={"vfs": "4"}))
