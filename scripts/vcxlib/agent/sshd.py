# SPDX-License-Identifier: GPL-2.0-or-later
"""`--ssh`: OpenSSH's server and client, with keys that the launcher brings."""

import contextlib
import os
import subprocess
from pathlib import Path

from ..common.errors import VcxError
from .process import FIRST_TO_DIE, LAST_TO_DIE, set_oom_score
from .rdma import run, wait_for

SSHD = Path("/usr/sbin/sshd")
# In memory, and so in no share.
FOLDER = Path("/run/vcx-ssh")
CLIENT_SETTINGS = Path("/etc/ssh/ssh_config.d/00-vcx.conf")
SERVER = f"""\
HostKey {FOLDER}/host
PidFile {FOLDER}/pid
AuthorizedKeysFile {FOLDER}/%U.pub
AuthenticationMethods publickey
PrintMotd no
Subsystem sftp internal-sftp
# All nodes may call at once, on a busy host.
LoginGraceTime 0
MaxStartups 1000
# The cheapest for an emulated CPU.
KexAlgorithms curve25519-sha256
"""
CLIENT = f"""\
    IdentityFile {FOLDER}/%i
    HostKeyAlias vcx
    UserKnownHostsFile {FOLDER}/known_hosts
    UpdateHostKeys no
    BatchMode yes
"""


def make_key() -> list[str]:
    """Return the private and the public half of a new key."""
    if not SSHD.exists():
        raise VcxError("--ssh with --root host needs the host's own "
                       f"{SSHD}, from the package openssh-server")
    FOLDER.mkdir(exist_ok=True)
    halves = [FOLDER / "new", FOLDER / "new.pub"]
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(halves[0]))
    key = [half.read_text() for half in halves]
    for half in halves:
        half.unlink()
    return key


def put_key(name: str, key: list[str], owner: int) -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / name).touch(0o600)
    (FOLDER / name).write_text(key[0])
    os.chown(FOLDER / name, owner, -1)
    (FOLDER / f"{name}.pub").write_text(key[1])


def admit(name: str, uid: int, key: list[str]) -> None:
    """Let a user log in as itself, wherever it has the same key."""
    put_key(str(uid), key, uid)
    # sshd refuses an account whose password is locked, even with a key.
    with contextlib.suppress(OSError):
        shadow = Path("/etc/shadow")
        shadow.write_text(f"{name}:*:::::::\n{shadow.read_text()}")


def quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def start(key: list[str], hosts: list[str], env: dict[str, str]) -> None:
    """Return once it listens.  Every node has the same host key."""
    put_key("host", key, 0)
    (FOLDER / "known_hosts").write_text(f"vcx {key[1]}")
    CLIENT_SETTINGS.parent.mkdir(exist_ok=True)
    CLIENT_SETTINGS.write_text(f"Host {' '.join(hosts)}\n{CLIENT}")
    variables = " ".join(quoted(f"{name}={value}")
                         for name, value in env.items())
    settings, log = FOLDER / "sshd_config", FOLDER / "log"
    settings.write_text(f"{SERVER}SetEnv {variables}\n",
                        errors="surrogateescape")
    os.makedirs("/run/sshd", exist_ok=True)
    # Sessions inherit the OOM score that sshd starts with.
    set_oom_score(FIRST_TO_DIE)
    try:
        with log.open("a") as early_errors:
            server = subprocess.Popen(
                [SSHD, "-D", "-f", settings, "-E", log], cwd="/",
                stdin=subprocess.DEVNULL, stderr=early_errors,
                start_new_session=True)
    finally:
        set_oom_score(LAST_TO_DIE)

    def is_listening() -> bool | None:
        if server.poll() is not None:
            raise VcxError("sshd does not start: "
                           + log.read_text(errors="replace").strip())
        return (FOLDER / "pid").exists() or None

    wait_for("sshd", is_listening)
