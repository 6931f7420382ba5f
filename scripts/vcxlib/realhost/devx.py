# SPDX-License-Identifier: GPL-2.0-or-later
"""Query the firmware through DEVX, mlx5_ib's channel for raw commands."""

import contextlib
import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_size_t, c_void_p

from ..common.errors import VcxError

# Takes a command and the size of its answer, and returns that answer.
Ask = Callable[[bytes, int], bytes]


def libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    verbs, mlx5 = ctypes.CDLL("libibverbs.so.1"), ctypes.CDLL("libmlx5.so.1")
    verbs.ibv_get_device_list.restype = POINTER(c_void_p)
    verbs.ibv_get_device_name.restype = c_char_p
    verbs.ibv_open_device.restype = c_void_p
    for function in (verbs.ibv_get_device_name, verbs.ibv_open_device,
                     verbs.ibv_close_device):
        function.argtypes = [c_void_p]
    mlx5.mlx5dv_devx_general_cmd.argtypes = [c_void_p, c_char_p, c_size_t,
                                             c_char_p, c_size_t]
    return verbs, mlx5


def open_device(verbs: ctypes.CDLL, name: str) -> int:
    devices = verbs.ibv_get_device_list(None)
    for device in itertools.takewhile(bool, devices or ()):
        if verbs.ibv_get_device_name(device) == os.fsencode(name):
            if context := verbs.ibv_open_device(device):
                return int(context)
    raise VcxError("libibverbs cannot open the device")


@contextlib.contextmanager
def firmware(name: str) -> Iterator[Ask]:
    """The kernel lets any context ask for capabilities."""
    verbs, mlx5 = libraries()
    context = open_device(verbs, name)

    def ask(command: bytes, size: int) -> bytes:
        answer = ctypes.create_string_buffer(size)
        if error := mlx5.mlx5dv_devx_general_cmd(context, command,
                                                 len(command), answer, size):
            raise OSError(error, f"DEVX: {os.strerror(error)}")
        return answer.raw

    try:
        yield ask
    finally:
        verbs.ibv_close_device(context)
