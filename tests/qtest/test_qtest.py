# SPDX-License-Identifier: GPL-2.0-or-later
"""Each case of the programs built from qtest/, as a test of its own."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from vcxlib.build.paths import QEMU, QEMU_BUILD
from vcxlib.vm.standalone import standalone_arguments

DEADLINE = 300
# A real guest drives the first, and the second loads states by itself.
WITHOUT_STEPS = ("guest/", "state/")


def run(program, *arguments, **variables):
    env = os.environ | variables | {
        "QTEST_QEMU_BINARY": str(QEMU),
        "VCX_TEST_GUEST_ARGS": shlex.join(standalone_arguments()),
    }
    with subprocess.Popen([program, "--tap", *arguments], env=env, text=True,
                          errors="replace", cwd=QEMU_BUILD,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT,
                          start_new_session=True) as process:
        try:
            output = process.communicate(timeout=DEADLINE)[0]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        pytest.fail(f"{program.name} gave {process.returncode}:\n{output}",
                    pytrace=False)
    return output


def cases():
    # Ask ninja, because the folder may hold programs that are gone since.
    query = subprocess.check_output(["ninja", "-t", "query", "vcx-qtests"],
                                    cwd=QEMU_BUILD, text=True)
    programs = re.findall(r"tests/qtest/rdma/vcx-\S+-test$", query, re.M)
    assert programs
    for program in (QEMU_BUILD / name for name in programs):
        paths = re.findall(r"^(?:# )?(/\S+)$", run(program, "-l"), re.M)
        assert paths, f"{program.name} lists no cases"
        for path in paths:
            yield pytest.param(program, path,
                               id=path.removeprefix("/x86_64/"))


def expect_pass(program, path, **variables):
    output = run(program, "-p", path, **variables)
    verdict = re.search(rf"^ok \d+ {re.escape(path)}( # SKIP.*)?$", output,
                        re.M)
    assert verdict, output
    if verdict[1]:
        pytest.skip(verdict[1].removeprefix(" # SKIP"))


CASES = list(cases())


@pytest.mark.parametrize("program, path", CASES)
def test(program, path):
    expect_pass(program, path)


@pytest.mark.parametrize("program, path", [
    case for case in CASES if not case.id.startswith(WITHOUT_STEPS)])
def test_reloaded(program, path):
    """The adapter is saved, wiped and loaded between the case's steps."""
    expect_pass(program, path, VCX_TEST_RELOAD="1")
