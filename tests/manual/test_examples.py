# SPDX-License-Identifier: GPL-2.0-or-later
"""The examples of the manual do what their pages say.

A page's blocks run in order in one directory, as a reader would type them.
support/manual.py explains how to write one.
"""

import os
import tempfile

import pytest

from support import manual
from support.command import vcx

# A block that contains one of these texts is not run.  All others are.
NOT_RUN = {
    "needs root on the host": [
        "sudo ", "apt install", "apt-get install", "ip link add", "insmod "],
    "needs a real card": ["vcx bind", "-d mlx5_0", "vcx survey --compare"],
    "needs another kernel": [
        "--kernel .", "--kernel debug", "--kernel oldest", "--kernel newest",
        "decode_stacktrace.sh"],
    "needs a VM of the reader's": ["qemu-system-x86_64-vcx", "--domain"],
    "needs a program that the host may lack": [
        "qemu-img ", "docker ", "podman "],
    "is interactive": ["vcx shell"],
    "changes the build or the cache": [
        "vcx build", "vcx prepare", "cache prune\n", "cache prune --all",
        "cache prune --older"],
    "needs a bundle; the suite bundle does the same": ["vcx/bin/vcx"],
    "takes long": ["vcx test", "vcx bench"],
    "takes long, and the suite roce does the same": [
        "mpi-ring.c", "run_rdma_core.py"],
}
# The default suite runs these, in launcher/test_recipes.py.
RECIPES = "recipes.md"


def is_run(block):
    return block.is_commands and not any(
        text in block.text for texts in NOT_RUN.values() for text in texts)


@pytest.fixture
def own_runtime_folder():
    """Hide the user's guests, and stop those that a page leaves up."""
    # vcx ignores a path that is too long for a socket, as tmp_path can be.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder
        vcx("down", "--all", env=os.environ | {"XDG_RUNTIME_DIR": folder})


@pytest.mark.parametrize("page", [
    page for page in manual.PAGES
    if page != RECIPES and any(map(is_run, manual.blocks(page)))])
def test(page, tmp_path, own_runtime_folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in manual.blocks(page):
        if is_run(block):
            manual.run_on_host(block, XDG_RUNTIME_DIR=own_runtime_folder)
        elif not block.is_commands:
            manual.edit_file(block, tmp_path)
