# SPDX-License-Identifier: GPL-2.0-or-later
"""Each recipe of docs/recipes.md does what the page says."""

import os
import re
import subprocess

import pytest

from support.command import DEADLINE, VCX
from support.complaints import expect_fatal_error, expect_refusal
from vcxlib.build.paths import SOURCE

PAGE = (SOURCE / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.*?)\n.*?^```console\n(.*?)^```$", PAGE,
                          re.M | re.S))
COMMAND = re.compile(r"^(?:guest)?\$ ((?:.*\\\n)*.*)\n", re.M)
assert len(RECIPES) == PAGE.count("```console")


def on_host(script):
    return subprocess.run(
        ["bash", "-c", script], stdin=subprocess.DEVNULL, text=True,
        stdout=subprocess.PIPE, timeout=DEADLINE,
        env=os.environ | {"PATH": f"{VCX.parent}:{os.environ['PATH']}"}).stdout


@pytest.mark.parametrize("title", RECIPES)
def test(title, request):
    recipe = RECIPES[title]
    script = "\n".join(["exec 2>&1", *COMMAND.findall(recipe)])
    if recipe.startswith("guest$"):
        guest = request.getfixturevalue("vcx_guest")
        for command in re.findall(r"fault add cmd=(\w+)", script):
            expect_refusal(guest, command)
        if "fault add function" in script:
            expect_fatal_error(guest)
        guest.expect_qemu("^vcx: QP", required=False)
        output = guest.run(["bash", "-c", script], check=False).stdout
    else:
        output = on_host(script)

    # An ellipsis stands for anything, and a column may be wider.
    expected = " ".join(COMMAND.sub("", recipe).split())
    pattern = ".*".join(re.escape(part.strip())
                        for part in expected.split("…"))
    assert re.fullmatch(pattern, " ".join(output.split())), output
