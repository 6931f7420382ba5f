# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's two commands on fresh hosts, as an ordinary user."""

import re

import pytest

from support import bare_root
from support.command import LAST_SCENE

HOSTS = {"debian-13": bare_root.debian, "derivative": bare_root.derivative}


@pytest.fixture(scope="module", params=HOSTS)
def root(request, tmp_path_factory):
    made = HOSTS[request.param](tmp_path_factory.mktemp("host") / "root")
    made.give_checkout()
    yield made
    made.remove()


def test_demo(root):
    assert LAST_SCENE in root.run("cd vcx; scripts/vcx demo")
    doctor = root.run("vcx/scripts/vcx doctor")
    assert ("namespaces: allowed" in doctor) == root.has_namespaces


def test_default_suite(root):
    output = root.run("cd vcx; scripts/vcx test")
    assert re.fullmatch(r"\d+ passed, 0 failed, \d+ skipped",
                        output.splitlines()[-1])
    # This host's /dev is there, and may be closed to the user.
    allowed = "/dev/net/tun" + ("" if root.has_namespaces else "|namespaces")
    assert not [line for line in re.findall("^SKIPPED .*", output, re.M)
                if not re.search(allowed, line)]
