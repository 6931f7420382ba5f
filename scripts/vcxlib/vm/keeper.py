# SPDX-License-Identifier: GPL-2.0-or-later
"""The background process of `vcx up`, which accepts `vcx exec` commands."""

import contextlib
import itertools
import os
import queue
import signal
import socket
import struct
import threading
import time

from ..common.errors import VcxError
from .guest import Vm
from .household import Household
from .records import Claim
from .visit import Visit

CREDENTIALS = struct.Struct("iII")
# Each takes descriptors here and in the guest.  More wait for their turn.
VISITS_AT_ONCE = 128
LOOK_INTERVAL = 1


def is_ours(connection: socket.socket) -> bool:
    _, uid, _ = CREDENTIALS.unpack(connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size))
    return bool(uid == os.geteuid())


class Keeper:
    def __init__(self, household: Household, claim: Claim) -> None:
        self._household, self._claim = household, claim
        self._room = threading.Semaphore(VISITS_AT_ONCE)
        # The error that ends the guests, or None if they are to go down.
        self._ends = queue.SimpleQueue[Exception | None]()

    def open(self) -> None:
        """From now on, SIGTERM asks for an orderly end."""
        for guest in self._household.guests:
            guest.link.call("stay_up")
            threading.Thread(target=self._mourn, args=[guest],
                             daemon=True).start()
        threading.Thread(target=self._admit, daemon=True).start()
        self._on_second_signal = signal.signal(
            signal.SIGTERM, lambda *_: self._ends.put(None))

    def await_end(self) -> None:
        """Return when told to go down, and raise if a guest has gone."""
        try:
            while not self._claim.is_lost:
                with contextlib.suppress(queue.Empty):
                    if error := self._ends.get(timeout=LOOK_INTERVAL):
                        raise error
                    return
        finally:
            self._household.is_ending.set()
            signal.signal(signal.SIGTERM, self._on_second_signal)

    def _mourn(self, guest: Vm) -> None:
        try:
            guest.link.wait(lambda: False, None)
        except (VcxError, OSError) as error:
            self._ends.put(error)

    def _admit(self) -> None:
        for number in itertools.count(1):
            self._room.acquire()
            try:
                connection, _ = self._claim.listener.accept()
            except OSError:
                # Out of descriptors, until a visit ends.
                self._room.release()
                time.sleep(LOOK_INTERVAL)
                continue
            threading.Thread(target=self._serve, args=[connection, number],
                             daemon=True).start()

    def _serve(self, connection: socket.socket, number: int) -> None:
        try:
            with connection:
                if is_ours(connection):
                    Visit(connection, self._household, str(number)).serve()
        finally:
            self._room.release()
