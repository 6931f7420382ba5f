# SPDX-License-Identifier: GPL-2.0-or-later
"""The package on this host, and an ordinary user who has nothing else."""

import os
import pwd
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from support.command import COLD_DEADLINE, SUDO, network_settings, shell
from vcxlib.build import host
from vcxlib.build.paths import BUILD


class User:
    def __init__(self, home):
        self.home = home
        self.account = pwd.getpwnam("nobody")

    def command(self, script):
        kept = [*network_settings(),
                f"VCX_MIRROR={os.environ.get('VCX_MIRROR', '')}"]
        return [*SUDO, "setpriv", f"--reuid={self.account.pw_uid}",
                f"--regid={self.account.pw_gid}", "--clear-groups", "env",
                "-i", "-C", str(self.home), f"HOME={self.home}", *kept,
                f"XDG_RUNTIME_DIR={self.home}/run", "PATH=/usr/bin:/usr/sbin",
                "sh", "-ec", script]

    def run(self, script):
        return shell(shlex.join(self.command(script)), timeout=COLD_DEADLINE)


@pytest.fixture(scope="session")
def user():
    # pytest's folders are closed to other users, and /tmp is a special case.
    home = Path(tempfile.mkdtemp(prefix="vcx-user-", dir="/var/tmp"))
    home.chmod(0o777)
    nobody = User(home)
    nobody.run("mkdir run work")
    yield nobody
    nobody.run("find . -mindepth 1 -user nobody -delete")
    shutil.rmtree(home)


@pytest.fixture(scope="session")
def installed():
    assert host.missing(["vcx"]), "remove the package vcx first"
    deb, = BUILD.glob("packaging/vcx_*.deb")
    shell(shlex.join([*SUDO, "dpkg", "--install", str(deb)]))
    yield
    shell(shlex.join([*SUDO, "dpkg", "--purge", "vcx"]))
    assert not os.path.lexists("/usr/bin/vcx")
    assert not os.path.exists("/usr/lib/vcx")
