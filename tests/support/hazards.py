# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the programs of examples/hazards/, and see what checking finds."""

import re

# What each is reported for.  The last gives itself away by wrong data.
PROGRAMS = {
    "source-changed": {"source-changed"},
    "key-in-use-send": {"key-in-use"},
    "key-in-use-recv": {"key-in-use"},
    "unfenced-read": {"unfenced-read"},
    "unfenced-umr": {"unfenced-umr"},
    "too-many-reads": {"too-many-reads"},
    "mtu-mismatch": {"mtu-mismatch"},
    "mtu-too-large": {"mtu-too-large"},
    "last-byte": set(),
}
SIZES = ["64", "1M"]
PLACES = ["loopback", "wire"]
INTACT = r"(\d) of 8 messages of \d+ bytes arrived intact"
# mtu-too-large needs a port without jumbo frames.
CHECKED = {"drivers": ("vcx", "mlx5"), "device": {"check": "on"}, "mtu": 1500}


def play(nodes, place, turn, program, size):
    """Return the client's result.  Each turn, the drivers change roles."""
    client, server = nodes[turn % 2], nodes[1 - turn % 2]
    if place == "loopback":
        return client.run([program, size], check=False,
                          env={"VCX_PEERS": client.addr})
    peers = {"VCX_PEERS": f"{server.addr} {client.addr}"}
    serving = server.start([program, size], env=peers | {"VCX_NODE": "0"})
    result = client.run([program, size], check=False,
                        env=peers | {"VCX_NODE": "1"})
    served = serving.wait(check=False)
    return result._replace(status=result.status or served.status,
                           stderr=result.stderr + served.stderr)


def hazards(nodes):
    return {(node.name, node.addr, row["number"]): row["id"] for node in nodes
            for row in node.vm.adapter.query("hazards")}


def observe(nodes, *arguments):
    """Return the result of a run, and the IDs that it has added."""
    before = hazards(nodes)
    result = play(nodes, *arguments)
    return result, {name for key, name in hazards(nodes).items()
                    if key not in before}


def intact(result):
    match = re.search(INTACT, result.stdout)
    return match and int(match[1])


def is_caught(nodes, place, turn, program, size):
    for node in nodes:
        node.expect_qemu("^vcx: (hazard|QP)", required=False)
        node.expect_kernel(r"QP \d+ error", required=False)
    result, found = observe(nodes, place, turn, program, size)
    print(program, size, place, turn, found, result)
    if PROGRAMS[program]:
        return found == PROGRAMS[program]
    return not found and intact(result) in range(8)


def is_clean(nodes, place, turn, program, size):
    result, found = observe(nodes, place, turn, f"{program}-mended", size)
    print(f"{program}-mended", size, place, turn, found, result)
    return (result.status, intact(result), found) == (0, 8, set())
