# SPDX-License-Identifier: GPL-2.0-or-later
"""Moving data: perftest and iperf3, against Soft-RoCE on virtio-net."""

import ctypes
import functools
import json
import re
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..common.errors import VcxError
from ..vm.guest import Vm
from . import crowd
from .lab import booted, client_and_server
from .result import Result, in_turn

MIB = 1 << 20
# A RoCE packet of 4 KiB, with its headers and the stream's length word.
FRAME = 4096 + 62


class Perftest(NamedTuple):
    command: str
    # Of the row of results.
    column: int
    unit: str
    target: float
    # Each is to run for about a second.
    our_iterations: int
    their_iterations: int


BANDWIDTH, RATE, TYPICAL_LATENCY = 3, 4, 4
LOOPBACK = {
    "loopback-bw": Perftest("ib_write_bw -s 1M -t 8 -N", BANDWIDTH, "MiB/s",
                            100, 20000, 80),
    "loopback-lat": Perftest("ib_send_lat -s 8", TYPICAL_LATENCY, "us", 10,
                             20000, 2000),
    "loopback-rate": Perftest("ib_write_bw -s 8 -N", RATE, "M/s", 20,
                              500000, 30000),
}
WIRE = {
    "wire-bw": Perftest("ib_write_bw -s 64K -N", BANDWIDTH, "MiB/s", 30,
                        30000, 400),
    "wire-lat": Perftest("ib_send_lat -s 8", TYPICAL_LATENCY, "us", 4,
                         1000, 500),
}

# The least share of RC's bandwidth that DC is to have.
DC_TARGET = 0.7
# The least share of RoCE's that InfiniBand is to have.
INFINIBAND_TARGET = 0.8


def perftest(guests: list[Vm], test: Perftest, iterations: int) -> float:
    # Without a GID, it addresses its peer by LID.
    gid = "" if guests[0].machine.link == "ib" else " -x $VCX_GID"
    command = f"{test.command} -d $VCX_DEV{gid} -F -n {iterations}"
    output = client_and_server(guests, command + " -p {port}",
                               command + " -p {port} {server}").client
    row = re.search(rf"^\s*\d+\s+{iterations}\s.*", output, re.MULTILINE)
    if not row:
        raise VcxError(f"'{command}' printed no result")
    return float(row[0].split()[test.column])


def side_by_side(test: Perftest, *clusters: list[Vm]) -> list[list[float]]:
    """Run the same test on several set-ups of the adapter."""
    return in_turn(*(
        functools.partial(perftest, guests, test, test.our_iterations)
        for guests in clusters))


def compare(name: str, test: Perftest, ours: list[Vm],
            theirs: list[Vm]) -> Result:
    samples = in_turn(
        functools.partial(perftest, ours, test, test.our_iterations),
        functools.partial(perftest, theirs, test, test.their_iterations))
    return Result(name, test.unit, samples[0], samples[1], "Soft-RoCE",
                  test.target)


def host_memcpy() -> float:
    source, sink = (ctypes.create_string_buffer(b"x" * MIB) for _ in range(2))
    start = time.perf_counter()
    for _ in range(copies := 5000):
        ctypes.memmove(sink, source, MIB)
    return copies / (time.perf_counter() - start)


def bare_socket() -> float:
    frames = 100_000
    near, far = socket.socketpair()
    with near, far:
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)

        def drain() -> None:
            space, left = bytearray(MIB), frames * FRAME
            while left:
                left -= far.recv_into(space)

        reader = threading.Thread(target=drain, daemon=True)
        frame, start = bytes(FRAME), time.perf_counter()
        reader.start()
        for _ in range(frames):
            near.sendall(frame)
        reader.join()
        return frames * FRAME / MIB / (time.perf_counter() - start)


def iperf(guests: list[Vm]) -> float:
    report = json.loads(client_and_server(
        guests, "iperf3 -s -1 -p {port}",
        "iperf3 -J -t 3 -c {server} -p {port}").client)
    return float(report["end"]["sum_received"]["bits_per_second"]) / 8 / MIB


def loopback(names: Sequence[str]) -> Iterator[Result]:
    with booted("vcx") as ours, booted("rxe") as theirs:
        for name in names:
            yield (result := compare(name, LOOPBACK[name], ours, theirs))
            if name == "loopback-bw":
                yield Result(f"{name}/memcpy", "MiB/s", result.ours,
                             in_turn(host_memcpy)[0], "host memcpy", 0.4)


def all_to_all(pair: list[Vm]) -> Result:
    test = WIRE["wire-bw"]
    with booted("vcx", crowd.NODES, cpus=1, memory="512M") as guests:
        traffic = crowd.AllToAll(guests)
        rates = in_turn(traffic.bandwidth,
                        lambda: perftest(pair, test, test.our_iterations))
        traffic.finish()
    return Result("all-to-all", "MiB/s", rates[0], rates[1], "wire-bw", 0.5)


def wire(names: Sequence[str]) -> Iterator[Result]:
    with booted("vcx", 2) as ours, booted("rxe", 2) as theirs:
        for name in names:
            if name == "ethernet":
                rates = in_turn(lambda: iperf(ours), lambda: iperf(theirs))
                yield Result(name, "MiB/s", rates[0], rates[1], "virtio-net",
                             1)
                continue
            if name == "all-to-all":
                yield all_to_all(ours)
                continue
            yield (result := compare(name, WIRE[name], ours, theirs))
            if name == "wire-bw":
                yield Result(f"{name}/socket", "MiB/s", result.ours,
                             in_turn(bare_socket)[0], "bare socket", 1)


def dc_beside_rc(name: str, test: Perftest, nodes: int) -> Result:
    by_dc = test._replace(command=test.command + " -c DC")
    with booted("mlx5", nodes) as guests:
        dc, rc = in_turn(*(
            functools.partial(perftest, guests, each, test.our_iterations)
            for each in (by_dc, test)))
    return Result(name, test.unit, dc, rc, "RC", DC_TARGET)


def dc(names: Sequence[str]) -> Iterator[Result]:
    yield dc_beside_rc("dc-bw", WIRE["wire-bw"], 2)
    yield dc_beside_rc("dc-bw/loopback", LOOPBACK["loopback-bw"], 1)


def infiniband_beside_roce(name: str, test: Perftest, nodes: int) -> Result:
    with (booted("vcx", nodes, link="ib") as ours,
          booted("vcx", nodes) as theirs):
        rates = side_by_side(test, ours, theirs)
    return Result(name, test.unit, rates[0], rates[1], "RoCE",
                  INFINIBAND_TARGET)


def infiniband(_names: Sequence[str]) -> Iterator[Result]:
    yield infiniband_beside_roce("ib-bw", WIRE["wire-bw"], 2)
    yield infiniband_beside_roce("ib-bw/loopback", LOOPBACK["loopback-bw"], 1)
