# SPDX-License-Identifier: GPL-2.0-or-later
"""One bundle for all tests, made as the release workflow makes it."""

import os
import shutil

import pytest

from support.bare_root import Busybox
from support.command import COLD_DEADLINE, VCX, shell, workflow_step
from vcxlib.build.paths import SOURCE


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "scripts").symlink_to(VCX.parent)
    shell(workflow_step(SOURCE / ".github/workflows/release.yml",
                        "Make the bundle"), cwd=folder, timeout=COLD_DEADLINE)
    yield folder / "release/vcx.tar.gz"
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def unpacked(archive):
    top = archive.parents[1] / "odd: é, $place/vcx"
    top.parent.mkdir()
    shell('tar -xf "$ARCHIVE"', cwd=top.parent,
          env=os.environ | {"ARCHIVE": str(archive)})
    return top


@pytest.fixture(scope="session")
def busybox(archive, tmp_path_factory):
    """Its user has unpacked the bundle in the home directory."""
    root = Busybox(tmp_path_factory.mktemp("busybox") / "root")
    root.give(shutil.copy(archive, root.tree.parent))
    root.run(f"tar -xzf {archive.name}; rm {archive.name}")
    yield root
    root.remove()
