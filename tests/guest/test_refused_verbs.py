# SPDX-License-Identifier: GPL-2.0-or-later
"""The reasons for vcx_ib's refusals reach `vcx show errors`."""

import json
import re

import pytest

from vcxlib.vm import advice

OPEN = "from pyverbs.device import Context; Context(name='vcx_0')"
OPEN_WITH_DEVX = """
from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DVContextAttr
Mlx5Context(Mlx5DVContextAttr(flags=1), name='vcx_0')"""


def reasons_for(guest, command, **settings):
    """As a script would, this asks at once."""
    def errors():
        return json.loads(guest.run("vcx show errors --json").stdout)

    earlier = [row["number"] for row in errors()]
    guest.run(command, check=False, **settings)
    return [re.sub(r"\[\d+\]", "", row["reason"]) for row in errors()
            if row["number"] not in earlier]


def advice_after(guest, status):
    said = []
    advice.report([guest.vm], status, said.append)
    return said


@pytest.mark.parametrize("kind", ["vcx_guest", "debug_guest"])
def test_bad_attributes(request, kind):
    """The debug kernel has no dynamic debug."""
    first, second = reasons_for(request.getfixturevalue(kind),
                                "verbs-test bad_transitions_are_refused")
    assert re.match(r"vcx_ib refuses verbs-test with -(EINVAL|22): QP 0x\w+ "
                    "cannot go from RTS to RTR", first)
    assert second.endswith("pkey_index is 1000, outside 0..0")


def test_memlock(vcx_guest):
    vcx_guest.run("chmod 666 /dev/infiniband/uverbs*")
    reason, = reasons_for(vcx_guest, "ulimit -l 1024; "
                          "loopback-write -s 2000000", user="nobody")
    assert re.search("an MR of 2000000 bytes .* RLIMIT_MEMLOCK", reason)


def test_features_of_mlx5_ib(vcx_guest):
    advice_after(vcx_guest, 0)
    assert [reason.partition("only mlx5_ib has ")[2] for reason in reasons_for(
        vcx_guest, "verbs-test vcx_missing_features_are_refused")] == [
            f"{feature}; try --driver mlx5" for feature in (
                "raw packet QPs", "work queues for RSS", "flow steering")]
    line, = advice_after(vcx_guest, 1)
    assert re.search("raw packet QPs, .* try --driver mlx5", line)
    assert not advice_after(vcx_guest, 1)


def test_devx_counts_only_if_it_is_needed(vcx_guest):
    assert not reasons_for(vcx_guest, ["python3", "-c", OPEN])

    # From the host, where nothing hurries the agent.
    known = len(vcx_guest.errors())
    vcx_guest.run(["python3", "-c", OPEN_WITH_DEVX], check=False)
    reason, = vcx_guest.wait_until(lambda: vcx_guest.errors()[known:])
    assert reason.endswith("only mlx5_ib has DEVX; try --driver mlx5")
