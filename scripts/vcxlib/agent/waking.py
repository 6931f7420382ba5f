# SPDX-License-Identifier: GPL-2.0-or-later
"""Before the guest is saved, and after it has been resumed."""

import fcntl

from . import clock, rdma, setting

RNDRESEEDCRNG = 0x5207


def prepare(file_systems: list[str]) -> bool:
    """Do shared set-up now, and return whether the guest can be saved."""
    for name in file_systems:
        setting.load(name)
    return not (clock.is_miscalibrated() or rdma.cache_has_stalled.is_set())


def wake(seed: str, now: float) -> None:
    """Reseed before boot_id is first read, which is when it is drawn."""
    clock.set_all(now)
    with open("/dev/urandom", "wb", buffering=0) as pool:
        pool.write(bytes.fromhex(seed))
        fcntl.ioctl(pool, RNDRESEEDCRNG)
