# SPDX-License-Identifier: GPL-2.0-or-later
"""The file that holds a saved guest.

It has COMMAND's variables, the boot's console log, QEMU's stream of the
devices, the pages of RAM that are in use, and a checksum of all that.
"""

import dataclasses
import errno
import json
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

PAGE = 4096
EMPTY_PAGE = bytes(PAGE)
# Small enough to stay in the CPU's cache from the read to the write.
CHUNK = 256 << 10
LONGEST_PART = 64 << 20
# Before each part, its length; before each run of pages, its address too.
PART, RUN, CHECKSUM = map(struct.Struct, ["<I", "<QI", "<I"])


class Damaged(Exception):
    """The file is not as it was written."""


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """All but the RAM."""

    variables: dict[str, str]
    console: bytes
    devices: bytes


def extents(ram: int) -> Iterator[range]:
    """Find the RAM that the guest has touched; reading it all is slow."""
    end = 0
    while True:
        try:
            start = os.lseek(ram, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return
        end = os.lseek(ram, start, os.SEEK_HOLE)
        yield range(start, end)


def runs_of_pages(ram: int) -> Iterator[tuple[int, bytes]]:
    """Yield the address and contents of all that is not zero."""
    for extent in extents(ram):
        for address in extent[::CHUNK]:
            data = os.pread(ram, min(CHUNK, extent.stop - address), address)
            first = 0
            for offset in range(0, len(data) + 1, PAGE):
                if offset == len(data) or data.startswith(EMPTY_PAGE, offset):
                    if first < offset:
                        yield address + first, data[first:offset]
                    first = offset + PAGE


def write(file: BinaryIO, snapshot: Snapshot, ram: int) -> None:
    def pieces() -> Iterator[bytes]:
        for part in (json.dumps(snapshot.variables).encode(), snapshot.console,
                     snapshot.devices):
            yield from (PART.pack(len(part)), part)
        for address, data in runs_of_pages(ram):
            yield from (RUN.pack(address, len(data)), data)
        yield RUN.pack(0, 0)

    checksum = 0
    for piece in pieces():
        file.write(piece)
        checksum = zlib.crc32(piece, checksum)
    file.write(CHECKSUM.pack(checksum))
    file.flush()


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = 0

    def take(self, length: int) -> bytes:
        if length > LONGEST_PART or len(
                data := self._file.read(length)) < length:
            raise Damaged
        self._checksum = zlib.crc32(data, self._checksum)
        return data

    def numbers(self, form: struct.Struct) -> tuple[int, ...]:
        return form.unpack(self.take(form.size))

    def part(self) -> bytes:
        return self.take(*self.numbers(PART))

    def verify(self) -> None:
        if (self._checksum,) != self.numbers(CHECKSUM):
            raise Damaged


def read(file: BinaryIO, ram: int) -> Snapshot:
    """Fill ram, which is empty and has its final size."""
    reader, size = Reader(file), os.fstat(ram).st_size
    try:
        variables, console, devices = (reader.part() for _ in range(3))
        while (run := reader.numbers(RUN)) != (0, 0):
            address, length = run
            if address + length > size or length != os.pwrite(
                    ram, reader.take(length), address):
                raise Damaged
        reader.verify()
        return Snapshot(dict(json.loads(variables)), console, devices)
    except (OSError, TypeError, ValueError):
        raise Damaged from None
