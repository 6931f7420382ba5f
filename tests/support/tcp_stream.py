# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: tcp_stream.py ADDRESS NEAR FAR

Send checked blocks from interface NEAR to FAR's link-local ADDRESS until
standard input closes.  Such an address is reached by the wire, even within
one machine.
"""

import itertools
import os
import select
import socket
import sys

BLOCK = 16 << 10
PACE = 0.05

address, near, far = sys.argv[1:]
server = socket.create_server((address, 0, 0, socket.if_nametoindex(far)),
                              family=socket.AF_INET6)
sender = socket.socket(socket.AF_INET6)
sender.connect((address, server.getsockname()[1], 0,
                socket.if_nametoindex(near)))
receiver = server.accept()[0]

for count in itertools.count(1):
    block = os.urandom(BLOCK)
    sender.sendall(block)
    if receiver.recv(BLOCK, socket.MSG_WAITALL) != block:
        sys.exit(f"block {count} differs")
    print(f"block {count}", flush=True)
    if select.select([sys.stdin], [], [], PACE)[0]:
        break
print(f"bytes {count * BLOCK}")
