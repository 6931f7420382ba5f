# SPDX-License-Identifier: GPL-2.0-or-later
"""Each recipe of docs/recipes.md does what the page says."""

import re

import pytest

from support import manual
from support.complaints import expect_fatal_error, expect_refusal


@pytest.mark.parametrize("recipe", manual.blocks("recipes.md"),
                         ids=lambda recipe: recipe.heading)
def test(recipe, request):
    if not recipe.is_for_guest:
        manual.run_on_host(recipe)
        return
    guest = request.getfixturevalue("vcx_guest")
    for command in re.findall(r"fault add cmd=(\w+)", recipe.script):
        expect_refusal(guest, command)
    if "fault add function" in recipe.script:
        expect_fatal_error(guest)
    guest.expect_qemu("^vcx: QP", required=False)
    done = guest.run(["bash", "-c", recipe.script], check=False)
    recipe.check(done.status, done.stdout)
