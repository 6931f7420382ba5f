# SPDX-License-Identifier: GPL-2.0-or-later
"""Before the guest is saved, and after it has been resumed."""

import fcntl

from . import clock, rdma, setting

RNDRESEEDCRNG = 0x5207


def prepare(file_systems: list[str]) -> bool:
    """Do now what each run would, and say whether the guest is fit to keep."""
    for name in file_systems:
        setting.load(name)
    return not (clock.is_miscalibrated() or rdma.cache_has_stalled.is_set())


def wake(seed: str, now: float) -> None:
    """The kernel draws boot_id when it is first read, which is after this."""
    clock.set_all(now)
    with open("/dev/urandom", "wb", buffering=0) as pool:
        pool.write(bytes.fromhex(seed))
        fcntl.ioctl(pool, RNDRESEEDCRNG)
