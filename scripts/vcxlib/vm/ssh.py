# SPDX-License-Identifier: GPL-2.0-or-later
"""`--ssh`: every node can log in to every other.

Node 0 makes the keys after it has been saved or resumed, and they pass only
through our memory.
"""

import functools
import pwd
import threading
from collections.abc import Callable, Mapping, Sequence

from .agent_link import portable
from .guest import PATH, Vm
from .parallel import as_finished

PACKAGE = "openssh-server"
LOOPBACK = ["localhost", "127.0.0.1", "::1"]


def session_variables(guest: Vm, env: Mapping[str, str]) -> dict[str, str]:
    """The command's variables, as far as sshd's settings can hold them."""
    variables = {"PATH": PATH, "LANG": "C.UTF-8", **guest.env}
    # It depends on who logs in.
    variables.pop("HOME", None)
    variables |= {portable(key): portable(value) for key, value in env.items()}
    return {key: value for key, value in variables.items()
            if "\n" not in key + value}


class Logins:
    def __init__(self, guests: Sequence[Vm], env: Mapping[str, str]) -> None:
        self._guests = guests
        self._admitted: set[int] = set()
        self._admitting = threading.Lock()
        key = guests[0].link.call("make_ssh_key")
        machine = guests[0].machine
        hosts = [*machine.hosts, *LOOPBACK,
                 *(str(peer.ip) for segment in machine.segments
                   for peer in machine.peers_on(segment))]
        self._on_all(lambda guest: guest.link.call(
            "start_sshd", key=key, hosts=hosts,
            env=session_variables(guest, env)))
        self._give_key("root", 0)

    def admit(self, user: pwd.struct_passwd | None) -> None:
        """Give a user of the host an account and a key on every node."""
        with self._admitting:
            if user and user.pw_uid not in self._admitted:
                name = portable(user.pw_name)
                self._on_all(lambda guest: guest.link.call(
                    "add_user", name=name, uid=user.pw_uid, gid=user.pw_gid))
                self._give_key(name, user.pw_uid)

    def _give_key(self, name: str, uid: int) -> None:
        key = self._guests[0].link.call("make_ssh_key")
        self._on_all(lambda guest: guest.link.call(
            "admit_to_ssh", name=name, uid=uid, key=key))
        self._admitted.add(uid)

    def _on_all(self, action: Callable[[Vm], object]) -> None:
        list(as_finished([functools.partial(action, guest)
                          for guest in self._guests]))
