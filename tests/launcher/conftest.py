# SPDX-License-Identifier: GPL-2.0-or-later

import json
import os

import pytest

from support.rigged import FAKE_GUEST, in_shell, peak_mib, without_build

MOST_MIB = 128


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """vcx shares the current folder, so give each test an empty one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def outside(tmp_path_factory):
    """A folder that the guest does not share."""
    return tmp_path_factory.mktemp("outside")


@pytest.fixture
def fake_run(outside):
    """`vcx run` on fake_qemu.py, which must leave the launcher small."""
    def run(code, *options, answers={}, script='exec "$@"', **settings):
        status = outside / "status"
        env = os.environ | {
            "XDG_CACHE_HOME": str(outside / "cache"),
            "XDG_RUNTIME_DIR": str(outside), "FAKE_STATUS": str(status),
            "FAKE_ANSWERS": json.dumps(answers)}
        done = in_shell(script, [*without_build(FAKE_GUEST), "run", "--driver",
                                 "rxe", "--timeout", "60", *options, "--",
                                 code], env=env, **settings)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        # Dying of a signal, it leaves no status.
        assert done.returncode < 0 or peak_mib(status) < MOST_MIB
        return done

    return run
