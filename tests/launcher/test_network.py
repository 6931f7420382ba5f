# SPDX-License-Identifier: GPL-2.0-or-later
"""Several adapters in a node, and nodes on a bridge of the host."""

import contextlib
import json
import os
import re
import subprocess

import pytest

from support.command import (DEADLINE, VCX, complaint, need_namespaces, shell,
                             spawned, vcx)
from support.harness import wait_until
from vcxlib.cli.machines import machines_from
from vcxlib.cli.main import make_parser

SMALL = ["--cpus", "1", "--mkey-cache", "cold"]
LISTENING = "until ss -Hltn | grep -q 18515; do kill -0 $!; sleep 0.1; done"
TWO_RAILS = f"""
on() {{
    for name in DEV GID NETDEV ADDR PEERS; do
        eval VCX_$name=\\$VCX_${{name}}_$1
    done
}}
exchange() {{
    pingpong="ibv_rc_pingpong -n 3 -d $VCX_DEV -g $VCX_GID"
    if [ $VCX_NODE = 0 ]; then
        $pingpong &
        {LISTENING}
        vcx barrier listening; wait $!
    else
        vcx barrier listening; $pingpong ${{VCX_PEERS%% *}}
    fi >&2
}}
if [ $VCX_NODE = 0 ]; then
    devlink dev reload pci/$(basename $(readlink /sys/class/net/eth1/device))
    until ibv_devinfo -v -d vcx_1 | grep -q "$VCX_ADDR_1, RoCE v2" &&
          ibv_devinfo -d vcx_1 | grep -q PORT_ACTIVE; do sleep 0.1; done
fi >&2
for rail in $(seq 0 $((VCX_ADAPTERS - 1))); do
    on $rail; exchange
    echo $VCX_DEV $VCX_NETDEV $VCX_ADDR of $VCX_PEERS
    if [ $VCX_NODE = 0 ]; then
        VCX_PEERS=$VCX_ADDR source-changed >&2 || true
        vcx fault add adapter=0,cmd=QUERY_MKEY,after=$((rail + 1))
    fi
done
[ $VCX_NODE = 1 ] || for id in vcx0 vcx1; do
    echo $id $(vcx fault list --id $id | grep -o 'cmd=[^ ]*')
done
"""


def test_two_adapters_on_two_segments():
    done = vcx("run", *SMALL, "--driver", "vcx,rxe", "--adapters", "2",
               "--check", "--pcap", "frames", "--fault", "cmd=QUERY_CQ",
               "--fault", "adapter=1,cmd=QUERY_EQ", "--", "sh", "-ec",
               TWO_RAILS)
    assert done.returncode == 123, done.stderr.decode()
    assert sorted(done.stdout.decode().splitlines()) == [
        "rxe0 eth0 10.0.2.16 of 10.0.2.15 10.0.2.16",
        "rxe1 eth1 10.0.3.16 of 10.0.3.15 10.0.3.16",
        "vcx0 cmd=QUERY_CQ cmd=QUERY_MKEY,after=1 cmd=QUERY_MKEY,after=2",
        "vcx1 cmd=QUERY_CQ cmd=QUERY_EQ",
        "vcx_0 eth0 10.0.2.15 of 10.0.2.15 10.0.2.16",
        "vcx_1 eth1 10.0.3.15 of 10.0.3.15 10.0.3.16"]
    assert set(re.findall(
        r"hazard source-changed: node 0: (\w+): .*process source-changed",
        done.stderr.decode())) == {"vcx0", "vcx1"}
    for file, network in ("frames.1", "10.0.2"), ("frames.1.net1", "10.0.3"):
        senders = shell(f"tshark -r {file} -Y 'udp.dstport == 4791' -T fields "
                        "-e ip.src 2>/dev/null")
        assert set(senders.split()) == {f"{network}.15", f"{network}.16"}


@pytest.mark.parametrize("options, addresses", [
    ("--nodes 2 --address 192.168.6.255/23",
     "192.168.6.255/23 192.168.7.0/23"),
    ("--address 10.1.0.9,10.1.7.1/16", "10.1.0.9/16 10.1.7.1/16"),
    ("--address 10.1.0.9 --address 10.1.0.3/255.255.255.0 --adapters 2",
     "10.1.0.9/24 10.1.1.9/24 10.1.0.3/24 10.1.1.3/24")])
def test_chosen_addresses(options, addresses):
    machines = machines_from(
        make_parser([]).parse_args(["run", *options.split()]))
    assert [str(machine.address_on(segment)) for machine in machines
            for segment in machine.segments] == addresses.split()


class Host:
    """A network namespace, which lasts as long as its first process."""

    def __init__(self, stack, *unshare):
        holder = stack.enter_context(subprocess.Popen(
            [*unshare, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        self._stack = stack
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--net",
                      "--preserve-credentials"]

    def ip(self, lines):
        return subprocess.run(
            [*self.enter, "ip", "-json", "-batch", "-"], input=lines,
            stdout=subprocess.PIPE, text=True, check=True).stdout

    def links(self):
        return {link["ifname"]: (link["mtu"], link.get("address"))
                for link in json.loads(self.ip("link show"))}

    def refusal(self, options, *prefix):
        return complaint(subprocess.run(
            [*self.enter, *prefix, VCX, "run", *options.split(), "--", "true"],
            input=b"", capture_output=True, timeout=DEADLINE))

    def launch(self, address, script):
        return self._stack.enter_context(spawned(
            [*self.enter, VCX, "run", *SMALL, "--timeout", str(DEADLINE),
             "--bridge", "lab", "--address", address, "--", "sh", "-ec",
             script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True))


@pytest.fixture
def hosts(outside, monkeypatch):
    """Two, each with the bridge "lab", which VXLAN joins over a veth pair."""
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("this user may not open /dev/net/tun")
    need_namespaces()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(outside))
    with contextlib.ExitStack() as stack:
        left = Host(stack, "unshare", "--map-root-user", "--net")
        right = Host(stack, *left.enter, "unshare", "--net")
        left.ip(f"link add wire type veth peer name wire netns {right.pid}")
        for host, own, other in (left, 1, 2), (right, 2, 1):
            host.ip(f"""address add 192.0.2.{own}/24 dev wire
                link set wire up
                link add lab up type bridge
                link add tunnel up master lab type vxlan id 7 dev wire \\
                    remote 192.0.2.{other} dstport 4789""")
        yield left, right


def test_two_launchers_share_a_segment_over_vxlan(hosts):
    left, right = hosts
    before = left.links()
    introduce = ("cd /sys/class; echo $(hostname -i) $VCX_PEERS "
                 "$(cat net/eth0/mtu infiniband/*/node_guid)")
    pingpong = "ibv_rc_pingpong -g $VCX_GID -n 10 -s 65536 -c"
    server = left.launch("192.168.7.10/24", f"""
        {pingpong} >/dev/null & {LISTENING}
        {introduce}; wait $!; echo served; cat""")
    client = right.launch("192.168.7.20/24", f"""
        {introduce}; read go; {pingpong} 192.168.7.10""")

    ours, theirs = (each.stdout.readline().split()
                    for each in (server, client))
    assert ours[:3] == ["192.168.7.10", "192.168.7.10", "1450"]
    assert theirs[:3] == ["192.168.7.20", "192.168.7.20", "1450"]
    assert ours[3] != theirs[3]
    assert "10 iters in" in client.communicate("\n", DEADLINE)[0]
    assert client.returncode == 0 and server.stdout.readline() == "served\n"

    assert "has the address 192.168.7.10" in left.refusal(
        "--bridge lab --address 192.168.7.10")
    assert left.links().items() > before.items()
    server.kill()
    wait_until(lambda: left.links() == before)


def test_unusable_bridge_is_explained(hosts):
    host, _ = hosts
    host.ip("link add idle type bridge\nlink set lab mtu 9000")
    assert "no bridge 'wire'; choose from lab, idle" in host.refusal(
        "--bridge wire")
    assert "ip link set idle up" in host.refusal("--bridge idle")
    assert "MTU of 1500, since 'tunnel' has 1450" in host.refusal(
        "--bridge lab --mtu 1500")
    assert "CAP_NET_ADMIN" in host.refusal(
        "--bridge lab", "setpriv", "--bounding-set=-net_admin")
