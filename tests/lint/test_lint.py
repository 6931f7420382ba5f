# SPDX-License-Identifier: GPL-2.0-or-later
"""Style and static checks.  The build already makes warnings errors."""

import re
import subprocess

import pytest

from vcxlib.build import ingredients, source, steps
from vcxlib.build.paths import BUILD, SOURCE
from vcxlib.build.util import locked, walk

FOLDERS = [name for name in source.FOLDERS if name != "docs"]
# Their formats have no comments.
UNMARKED = {SOURCE / "debian" / name
            for name in ("changelog", "copyright", "source/format")}


def files(*folders, suffixes=None):
    found = [path for folder in folders for path in walk(SOURCE / folder)
             if suffixes is None or path.suffix in suffixes]
    assert found
    return found


def scripts(interpreters):
    return [path for path in files(*FOLDERS)
            if re.match(rf"#!.*\b({interpreters})\b", path.read_text())]


def check(*command, sees=()):
    """A linter passes if it succeeds and has nothing to say."""
    done = subprocess.run(
        ingredients.lint_root().command(command, SOURCE, *sees), cwd=SOURCE,
        text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT)
    if done.returncode or done.stdout.strip():
        pytest.fail(done.stdout, pytrace=False)


def relative(paths):
    return [path.relative_to(SOURCE) for path in paths]


def test_qemu_checkpatch(tmp_path):
    tree = ingredients.qemu_source()
    # Tests have rules of their own, if their paths begin as they do in QEMU.
    names = {"hw-rdma": "hw", "include": "include", "qtest": "tests"}
    paths = []
    for folder, name in names.items():
        (tmp_path / name).symlink_to(SOURCE / folder)
        paths += [name / path.relative_to(SOURCE / folder)
                  for path in files(folder, suffixes=[".c", ".h"])]
    check("env", "-C", tmp_path, "perl", tree / "scripts/checkpatch.pl",
          "--no-tree", "--terse", "--no-summary", "--file", *paths,
          sees=[tree, tmp_path])


def test_qapi_comments_suit_newer_qemus():
    """Their generator refuses longer lines."""
    lines = (SOURCE / "hw-rdma/rdma.json").read_text().splitlines()
    assert not [line for line in lines if line[:1] == "#" and len(line) > 70]


def test_kernel_checkpatch():
    checkpatch = ingredients.kernel_checkpatch()
    check("perl", checkpatch, "--no-tree", "--terse", "--no-summary", "--file",
          *relative(files("guest-driver", suffixes=[".c", ".h"])),
          sees=[checkpatch.parent])


def test_sparse(capfd):
    ingredients.guest_root()
    with locked(BUILD / "sparse"):
        capfd.readouterr()
        steps.kbuild(BUILD / "sparse", "C=2")
    if complaints := capfd.readouterr().err:
        pytest.fail(complaints, pytrace=False)


def test_shellcheck():
    check("shellcheck", *relative(scripts("sh|bash")))


def test_flake8():
    check("flake8", *relative(files(*FOLDERS, suffixes=[".py"])),
          "scripts/vcx", *relative(scripts("python3")))


def test_mypy():
    check("mypy", "--strict", "--python-version=3.11", "--no-error-summary",
          "--cache-dir=/dev/null", "scripts/vcxlib")


def test_every_file_names_its_licence():
    def licence(path):
        match = re.search(r"SPDX-License-Identifier: ([\w.-]+)",
                          path.read_text())
        return match and match[1]

    def expected(path):
        in_module = path.is_relative_to(steps.DRIVER)
        return "GPL-2.0" if in_module else "GPL-2.0-or-later"

    assert not [path for path in files(*FOLDERS)
                if licence(path) != expected(path) and path not in UNMARKED]
