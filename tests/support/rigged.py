# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command with some of its surroundings replaced."""

import shlex
import subprocess
import sys
from pathlib import Path

from support.command import DEADLINE, need_namespaces
from vcxlib.build import system
from vcxlib.build.paths import SOURCE

PROGRAM = """
import atexit, os, pathlib, sys
sys.path.insert(0, {scripts!r})
from vcxlib.build import ingredients, project, system
from vcxlib.cli.main import main
from vcxlib.vm import command_line, logs, qemu, shelf, state
project.build = lambda parts: None
ingredients.qemu_tools = lambda: None
{changes}
sys.exit(main(sys.argv[1:]))
"""
FAKE_GUEST = f"""
qemu.qemu_program = lambda: pathlib.Path(
    {str(Path(__file__).with_name("fake_qemu.py"))!r})
command_line.boot_arguments = lambda machine, virtiofs: []
system.virtiofsd_folder = lambda: pathlib.Path(
    {str(system.virtiofsd_folder())!r})
shelf.can_resume = lambda machine: False
state.TASKS_DEADLINE = 1
logs.Log.limit = 1 << 20
atexit.register(lambda: pathlib.Path(os.environ["FAKE_STATUS"]).write_text(
    pathlib.Path("/proc/self/status").read_text()))
"""


def without_build(changes=""):
    """Return the words for a vcx that takes the build as it finds it."""
    return [sys.executable, "-c",
            PROGRAM.format(scripts=str(SOURCE / "scripts"), changes=changes)]


def peak_mib(status):
    """Return the most memory that a process has had, from its status."""
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) >> 10


def in_shell(script, words, tmpfs=None, **settings):
    """Run a script with words as "$@", and a disk of 1 MiB on tmpfs."""
    shell = ["bash", "-o", "pipefail", "-c"]
    if tmpfs:
        need_namespaces()
        tmpfs.mkdir(exist_ok=True)
        shell = ["unshare", "--map-root-user", "--mount", *shell]
        script = (f"mount -t tmpfs -o size=1m small {shlex.quote(str(tmpfs))}"
                  f" || exit 99\n{script}")
    return subprocess.run([*shell, script, "bash", *words], timeout=DEADLINE,
                          stdin=subprocess.DEVNULL, capture_output=True,
                          **settings)
