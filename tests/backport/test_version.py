# SPDX-License-Identifier: GPL-2.0-or-later
"""The qtests before this one have run on a newer QEMU than the usual."""

import re

from support.command import shell
from vcxlib.build.paths import QEMU


def test_qemu_is_the_backport():
    assert int(re.search(r"version (\d+)", shell(f"{QEMU} --version"))[1]) > 10
