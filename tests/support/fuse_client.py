# SPDX-License-Identifier: GPL-2.0-or-later
"""Stands in for QEMU and a guest's kernel, to give virtiofsd any request."""

import mmap
import os
import select
import socket
import struct

from support.command import DEADLINE

# Messages of vhost-user.
GET_FEATURES, SET_FEATURES, SET_OWNER, SET_MEM_TABLE = 1, 2, 3, 5
SET_VRING_NUM, SET_VRING_ADDR, SET_VRING_BASE = 8, 9, 10
SET_VRING_KICK, SET_VRING_CALL = 12, 13
VIRTIO_1 = 1 << 32
QUEUE, QUEUE_SIZE = 1, 16
NEXT, WRITABLE = 1, 2
# Places in the memory that both sides map.
PAGE = 4096
DESCRIPTORS, AVAILABLE, USED, REQUEST, ANSWER, END = range(0, 6 * PAGE, PAGE)

LOOKUP, MKDIR, UNLINK, RENAME, INIT = 1, 9, 10, 12, 26
ROOT = 1
REQUEST_HEADER = struct.Struct("<IIQQ16x")
ANSWER_HEADER = struct.Struct("<Ii8x")


class FuseClient:
    def __init__(self, connection, stack):
        def owned(fd):
            stack.callback(os.close, fd)
            return fd

        def send(kind, layout="", *fields, fds=()):
            body = struct.pack(f"<{layout}", *fields)
            socket.send_fds(connection, [
                struct.pack("<III", kind, 1, len(body)) + body], fds)

        ram = owned(os.memfd_create("ram"))
        os.ftruncate(ram, END)
        self._ram = mmap.mmap(ram, END)
        self._kick, self._call = owned(os.eventfd(0)), owned(os.eventfd(0))
        self._sent = 0
        send(SET_OWNER)
        send(SET_FEATURES, "Q", VIRTIO_1)
        send(SET_MEM_TABLE, "I4x4Q", 1, 0, END, 0, 0, fds=[ram])
        send(SET_VRING_NUM, "II", QUEUE, QUEUE_SIZE)
        send(SET_VRING_BASE, "II", QUEUE, 0)
        send(SET_VRING_ADDR, "I4x4Q", QUEUE, DESCRIPTORS, USED, AVAILABLE, 0)
        send(SET_VRING_CALL, "Q", QUEUE, fds=[self._call])
        send(SET_VRING_KICK, "Q", QUEUE, fds=[self._kick])
        # Its answer shows that all before it has been dealt with.
        send(GET_FEATURES)
        assert len(connection.recv(20, socket.MSG_WAITALL)) == 20
        self.mount()

    def mount(self):
        self._ask(INIT, struct.pack("<II56x", 7, 38))

    def lookup(self, name):
        """Return the file's inode number on the host."""
        return struct.unpack_from("<40xQ", self._ask(LOOKUP, b"", name))[0]

    def mkdir(self, name):
        self._ask(MKDIR, struct.pack("<II", 0o755, 0), name)

    def unlink(self, name):
        self._ask(UNLINK, b"", name)

    def rename(self, old, new):
        self._ask(RENAME, struct.pack("<Q", ROOT), old, new)

    def _ask(self, opcode, body, *names):
        body += b"".join(os.fsencode(name) + b"\0" for name in names)
        length = REQUEST_HEADER.size + len(body)
        self._sent += 1
        self._ram[REQUEST:REQUEST + length] = REQUEST_HEADER.pack(
            length, opcode, self._sent, ROOT) + body
        struct.pack_into("<QIHHQIHH", self._ram, DESCRIPTORS, REQUEST, length,
                         NEXT, 1, ANSWER, PAGE, WRITABLE, 0)
        # Every slot of the ring names the first descriptor.
        struct.pack_into("<HH", self._ram, AVAILABLE, 0, self._sent)
        os.eventfd_write(self._kick, 1)
        while struct.unpack_from("<2xH", self._ram, USED)[0] != self._sent:
            assert select.select([self._call], [], [], DEADLINE)[0]
            os.eventfd_read(self._call)
        length, error = ANSWER_HEADER.unpack_from(self._ram, ANSWER)
        if error:
            raise OSError(-error, os.strerror(-error))
        return self._ram[ANSWER + ANSWER_HEADER.size:ANSWER + length]
