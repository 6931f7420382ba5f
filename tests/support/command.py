# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the vcx command as a user would."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from vcxlib.build.paths import BUILD, SOURCE

VCX = SOURCE / "scripts/vcx"
# A run may boot the debug kernel, which takes minutes on a busy host.
DEADLINE = 600
# For a command that starts from an empty cache.
COLD_DEADLINE = 3600
# What `vcx demo` prints last.
LAST_SCENE = "== Now try your own program"
SUDO = ["sudo"] if os.geteuid() else []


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


@contextlib.contextmanager
def spawned(words, **settings):
    """Yield a process that a failing test does not wait for."""
    with subprocess.Popen(words, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def guests_up(name, *options, **settings):
    try:
        done = vcx("up", "--name", name, *options, **settings)
        assert done.returncode == 0, done.stderr
        yield
    finally:
        vcx("down", "--name", name)


def complaint(done, status=125):
    """Return the single line with which vcx failed."""
    assert (done.returncode, done.stdout) == (status, b""), done.stderr
    line, = done.stderr.decode().splitlines()
    assert line.startswith("vcx: ")
    return line


def shell(script, timeout=DEADLINE, **settings):
    """Return all that script says, which must succeed."""
    done = subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=timeout, **settings)
    assert done.returncode == 0, done.stdout
    return done.stdout


@functools.cache
def has_namespaces():
    probe = ["unshare", "--map-root-user", "--mount", "true"]
    return not subprocess.run(probe, capture_output=True).returncode


def need_namespaces():
    """Ubuntu denies them, as many containers do."""
    if not has_namespaces():
        pytest.skip("the host denies user namespaces")


def network_settings():
    """What `env -i` must keep for a download to work, as NAME=VALUE."""
    return [f"{name}={value}" for name, value in os.environ.items()
            if name.lower().endswith("_proxy")]


def workflow_step(path, name):
    """The script of a step of a GitHub workflow or action."""
    return re.search(
        rf"- name: {name}\n(?:.*\n)*?( +)run: \|?(.*\n(?:\1  .*\n)*)",
        path.read_text())[2]


def copy_of_source(folder):
    """A checkout in which nothing has been built."""
    def unwanted(parent, names):
        return [name for name in names if name in (".git", "__pycache__")
                or Path(parent, name) in (BUILD, SOURCE / "build")]

    return shutil.copytree(SOURCE, folder, symlinks=True, ignore=unwanted)


def children(pid):
    listing = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(word) for word in listing.split()]
