# SPDX-License-Identifier: GPL-2.0-or-later
"""Imports point one way, so that each folder can ship without the others."""

import ast
import collections
import importlib.util
import sys

import pytest

from vcxlib.build.paths import GUEST_CODE, LIBRARY, REAL_HOST_CODE, SOURCE

TESTS = SOURCE / "tests"
MAY_IMPORT = {
    "common": set(),
    "realhost": {"common"},
    "agent": {"common", "realhost"},
    "build": {"common"},
    "vm": {"common", "build"},
    "bench": {"common", "build", "vm"},
    "cli": {"common", "realhost", "build", "vm", "bench"},
}


def imports(path, top):
    """Yield the full name of all that a file imports, split at its dots."""
    package = ".".join(path.parent.relative_to(top).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name.split(".") for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), package)
            yield from ([*origin.split("."), each.name] for each in node.names)


def modules(folder):
    return [path for path in folder.rglob("*.py")
            if path.stem not in ("__init__", "__main__")]


def test_every_module_is_in_a_known_folder():
    assert {path.relative_to(LIBRARY).parts[0]
            for path in modules(LIBRARY)} == set(MAY_IMPORT)


def test_no_two_modules_share_a_name():
    names = collections.Counter(path.name for path in modules(LIBRARY))
    assert not [name for name, count in names.items() if count > 1]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_launcher_imports(folder):
    allowed = {folder, "VERSION", *MAY_IMPORT[folder]}
    assert not [
        (path.name, ".".join(name))
        for path in (LIBRARY / folder).rglob("*.py")
        for name in imports(path, LIBRARY.parent)
        if name[0] not in sys.stdlib_module_names
        and not (name[0] == "vcxlib" and allowed.issuperset(name[1:2]))]


@pytest.mark.parametrize("shipped", [GUEST_CODE, REAL_HOST_CODE],
                         ids=["guest", "real-host"])
def test_what_ships_is_whole(shipped):
    names = {folder.name for folder in shipped}
    assert all(MAY_IMPORT[name] <= names for name in names)


def test_tests_import_no_suite():
    suites = {"tests", *(path.stem for path in TESTS.iterdir())} - {"support"}
    assert not [(str(path.relative_to(TESTS)), ".".join(name))
                for path in TESTS.rglob("*.py")
                for name in imports(path, TESTS) if name[0] in suites]
