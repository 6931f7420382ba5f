# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own suite, against the list of cases that must pass."""

import json
from pathlib import Path

import pytest

from support import rdma_core

PASSES = Path(__file__).with_name("rdma-core.passes")


@pytest.fixture(scope="module")
def outcomes():
    """The nodes run the suite side by side, for whichever test is first."""
    return {}


def test_suite(nodes, outcomes, driver, tmp_path):
    if not outcomes:
        outcomes.update(rdma_core.run_suite(nodes))
    cases = outcomes[driver]
    # The reasons for the skips, for the table in docs/roce.md.
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    rdma_core.check(cases, rdma_core.listed(PASSES, driver))
