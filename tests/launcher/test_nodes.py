# SPDX-License-Identifier: GPL-2.0-or-later
"""Several guests in one run."""

import functools

import pytest

from command import vcx
from vcxlib.barrier import Barriers
from vcxlib.errors import VcxError
from vcxlib.parallel import as_finished

# Each node writes half a line, and the rest once the other has too.
SCRIPT = """
printf "node $VCX_NODE of $VCX_PEERS reads '$(cat)' "
vcx barrier halves
echo has $VCX_DEV
case $VCX_NODE in
0) vcx fault list --json | grep -o cmd=NOP
   ping -c 1 ${VCX_PEERS#* } > /dev/null && vcx barrier done && exit 7 ;;
1) vcx barrier done; sleep 1000 ;;
esac
"""


def test_two_nodes(tmp_path):
    done = vcx("run", "--driver", "vcx,rxe", "--mkey-cache", "cold",
               "--fault", "node=0,cmd=NOP", "--pcap", "frames",
               "--console", "console", "--", "sh", "-c", SCRIPT, stdin=b"in")

    assert done.returncode == 7, done.stderr
    assert sorted(done.stdout.decode().splitlines()) == [
        "cmd=NOP",
        "node 0 of 10.0.2.15 10.0.2.16 reads 'in' has vcx_0",
        "node 1 of 10.0.2.15 10.0.2.16 reads '' has rxe0",
    ]
    for name in "frames", "frames.1", "console", "console.1":
        assert (tmp_path / name).stat().st_size > 100


def test_a_barrier_can_be_used_again():
    barriers = Barriers(3)
    arrivals = []

    def walk(node):
        for lap in range(50):
            arrivals.append(lap)
            barriers.wait(node, "lap")

    list(as_finished([functools.partial(walk, node) for node in range(3)]))
    assert arrivals == sorted(arrivals) and len(arrivals) == 150


def test_nobody_waits_for_a_node_that_has_ended():
    barriers = Barriers(2)
    with pytest.raises(VcxError, match="node 1 ended without coming"):
        list(as_finished([lambda: barriers.wait(0, "x"),
                          lambda: barriers.end(1)]))
