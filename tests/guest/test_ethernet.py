# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapter as the guest's only NIC, on a restricted user network."""

import hashlib
import json
import random
import re
import shlex
import socket
import sys
import threading

import pytest

from support.harness import DEADLINE

SERVER = "10.0.2.100", 7000
SIZE = 4 << 20

# Sends seeded bytes, and prints the digest of what comes back.
CLIENT = f"""
import hashlib, random, socket
with socket.create_connection({SERVER}) as server:
    server.sendall(random.Random(1).randbytes({SIZE}))
    print(hashlib.sha256(server.makefile("rb").read({SIZE})).hexdigest())
"""

# libslirp runs this for each connection that the guest makes.
RELAY = """
import os, socket, sys, threading
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def upstream():
    while data := os.read(0, 65536):
        server.sendall(data)
threading.Thread(target=upstream, daemon=True).start()
while data := server.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


def digest(data):
    return hashlib.sha256(data).hexdigest()


def exchange(guest, listener):
    """Move seeded bytes each way, and check them at both ends."""
    reply = random.Random(2).randbytes(SIZE)
    received = []

    def serve():
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream:
            received.append(digest(stream.read(SIZE)))
            connection.sendall(reply)

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    assert guest.run(["python3", "-c", CLIENT]).stdout.strip() == digest(reply)
    server.join(DEADLINE)
    assert received == [digest(random.Random(1).randbytes(SIZE))]


def statistics(guest):
    """The Ethernet driver's counters, and the stack's checksum errors."""
    text = guest.run(f"ethtool -S {guest.netdev}; nstat -asz").stdout
    return {name: int(value) for name, value in
            re.findall(r"^\s*(\w+):?\s+(\d+)", text, re.M)}


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(scope="module")
def forward(listener, tmp_path_factory):
    relay = tmp_path_factory.mktemp("relay") / "relay.py"
    relay.write_text(RELAY)
    command = shlex.join([sys.executable, str(relay),
                          str(listener.getsockname()[1])])
    return "guestfwd=tcp:{}:{}-cmd:{}".format(*SERVER, command)


@pytest.fixture
def guest(shared_guest, driver, forward):
    return shared_guest(driver=driver, mkey_cache="cold", mtu=1500,
                        slirp=[forward])


def test_dhcp(guest):
    guest.run(f"ip -4 address flush dev {guest.netdev}; "
              f"udhcpc -q -n -i {guest.netdev}")
    link, = json.loads(
        guest.run(f"ip -j -4 address show {guest.netdev}").stdout)
    assert [each["local"] for each in link["addr_info"]] == [guest.addr]


def test_tcp_with_offloads(guest, listener):
    features, = json.loads(guest.run(
        f"ethtool --json -k {guest.netdev}").stdout)
    for name in ("rx-checksumming", "tx-checksumming", "scatter-gather",
                 "tcp-segmentation-offload"):
        assert features[name]["active"], name

    before = statistics(guest)
    exchange(guest, listener)
    after = statistics(guest)

    def rise(*names):
        return sum(after[name] - before[name] for name in names)

    assert rise("tx_tso_packets") and rise("tx_csum_partial")
    assert rise("rx_csum_complete", "rx_csum_unnecessary") > SIZE // 1500
    assert not rise("TcpInCsumErrors", "IpExtInCsumErrors")


def test_tcp_without_offloads(guest, listener):
    guest.run(f"ethtool -K {guest.netdev} rx off tx off tso off")
    before = statistics(guest)
    exchange(guest, listener)
    after = statistics(guest)
    guest.run(f"ethtool -K {guest.netdev} rx on tx on tso on")

    for name in "tx_tso_packets", "tx_csum_partial", "TcpInCsumErrors":
        assert after[name] == before[name], name
