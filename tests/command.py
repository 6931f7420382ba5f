# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the vcx command as a user would."""

import contextlib
import subprocess
from pathlib import Path

from vcxlib.paths import SOURCE

VCX = SOURCE / "scripts/vcx"
DEADLINE = 300


def vcx(*arguments, stdin=b"", timeout=DEADLINE, **settings):
    return subprocess.run([VCX, *arguments], input=stdin, capture_output=True,
                          timeout=timeout, **settings)


@contextlib.contextmanager
def waiting_guest(*options):
    """Yield a `vcx run` whose command lasts until its input is closed."""
    with subprocess.Popen(
            [VCX, "run", "--timeout", str(DEADLINE), *options, "--",
             "sh", "-c", "echo ready; cat"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE) as launcher:
        try:
            assert launcher.stdout.readline() == b"ready\n", \
                launcher.stderr.read()
            yield launcher
        finally:
            launcher.terminate()


def complaint(done, status=125):
    """Return the single line with which vcx failed."""
    assert (done.returncode, done.stdout) == (status, b""), done.stderr
    line, = done.stderr.decode().splitlines()
    assert line.startswith("vcx: ")
    return line


def children(pid):
    listing = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(word) for word in listing.split()]
