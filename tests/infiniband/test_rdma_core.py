# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's suite passes what it does on RoCE, unless it needs Ethernet."""

import json
from pathlib import Path

from support import rdma_core
from vcxlib.build.paths import SOURCE

ON_ROCE = SOURCE / "tests/roce/rdma-core.passes"
SKIPS = Path(__file__).with_name("rdma-core.skips")


def test_suite(nodes, tmp_path):
    outcomes = rdma_core.run_suite(nodes)
    (tmp_path / "cases.json").write_text(json.dumps(outcomes))
    for driver, cases in outcomes.items():
        rdma_core.check(cases, rdma_core.listed(ON_ROCE, driver)
                        - rdma_core.listed(SKIPS, driver))
