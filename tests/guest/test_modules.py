# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest systems leave out modules, but none that RDMA needs."""

import pytest

from vcxlib.build.ingredients import guest_root, newest_root
from vcxlib.build.util import output

STORAGE = {"ib_srp", "ib_srpt", "ib_iser", "ib_isert", "nvme_rdma",
           "nvmet_rdma", "rpcrdma"}


def name_of(path):
    return path.rpartition("/")[2].partition(".")[0].replace("-", "_")


@pytest.mark.parametrize("system", [guest_root, newest_root])
def test_no_rdma_module_lacks_a_dependency(system):
    root = system()
    folder = f"/usr/lib/modules/{root.release}"
    rows = [line.replace(":", "").split() for line in (
        root.tree / folder[1:] / "modules.dep").read_text().splitlines()]
    rdma = [row for row in rows if "ib_core" in map(name_of, row)]
    assert {name_of(row[0]) for row in rdma} >= STORAGE

    # depmod lists only what it found; each module knows what it needs.
    paths = {f"{folder}/{path}" for row in rdma for path in row}
    needed = output(root.command(["modinfo", "-F", "depends", *paths]))
    assert not (set(map(name_of, needed.replace(",", " ").split()))
                - {name_of(row[0]) for row in rows})
